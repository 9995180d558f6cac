//go:build integration

package cluster_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.temporal.io/api/enums/v1"
	"google.golang.org/protobuf/proto"
)

// Temporal warns at these, and refuses four or five times as much.
const (
	maxEvents       = 10_240
	maxHistoryBytes = 10 << 20
	maxPayloadBytes = 512 << 10
)

// The tasks are as small as they can be, so that the round has as many as any can.
func TestAHundredThousandFileGroupsStayWithinTemporalsLimits(t *testing.T) {
	if !*long {
		t.Skip("only in the long form")
	}
	const partitions, buckets = 1000, 100
	s := newScene(t, newServer(t))
	s.addWorkers(2)
	dir := t.TempDir()
	text := []byte("id,part\n")
	for part := range partitions {
		for id := range buckets { // Hive's hash of an integer is the integer
			text = fmt.Appendf(text, "%d,%d\n", id, part)
		}
	}
	check(t, os.WriteFile(filepath.Join(dir, "in.csv"), text, 0o666))
	client := s.command(nil, "load", filepath.Join(dir, "t"), filepath.Join(dir, "in.csv"), "--json", "--task-size", "1B",
		"--key", "id", "--partition", "part", "--buckets", fmt.Sprint(buckets), "--hash", "hive1")
	var report struct {
		FileGroups int `json:"file_groups"`
	}
	if check(t, json.Unmarshal([]byte(client.output(t)), &report)); report.FileGroups != partitions*buckets {
		t.Fatalf("the load wrote %d file groups", report.FileGroups)
	}
	var workflows, activities, mostEvents, mostBytes, largestEvent int
	for ids := []string{jobOf(t, client)}; len(ids) > 0; ids, workflows = ids[1:], workflows+1 {
		var events, bytes int
		for history := s.server.GetWorkflowHistory(t.Context(), ids[0], "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); history.HasNext(); events++ {
			event, err := history.Next()
			check(t, err)
			bytes, largestEvent = bytes+proto.Size(event), max(largestEvent, proto.Size(event))
			if child := event.GetChildWorkflowExecutionStartedEventAttributes(); child != nil {
				ids = append(ids, child.GetWorkflowExecution().GetWorkflowId())
			} else if event.GetActivityTaskScheduledEventAttributes() != nil {
				activities++
			}
		}
		mostEvents, mostBytes = max(mostEvents, events), max(mostBytes, bytes)
	}
	t.Logf("%d workflows, %d activities; the longest history has %d events, the largest %d bytes, and the largest event %d bytes",
		workflows, activities, mostEvents, mostBytes, largestEvent)
	if activities < 4000 || mostEvents > maxEvents || mostBytes > maxHistoryBytes || largestEvent > maxPayloadBytes {
		t.Error("that is too few activities to tell, or past a limit")
	}
	if rows := strings.Count(s.local("scan", filepath.Join(dir, "t"), "--format", "jsonl"), "\n"); rows != partitions*buckets {
		t.Errorf("the table has %d rows", rows)
	}
}
