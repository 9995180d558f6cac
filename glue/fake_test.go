package glue

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
)

// fakeGlue has what moto lacks: versions, pages, limits, and failures within a batch.
// It holds one database.
type fakeGlue struct {
	Catalog
	t *testing.T

	mu         sync.Mutex
	tables     map[string]glueapi.Table
	partitions map[string]map[string]glueapi.Partition // by table and identity
	calls      map[string]int
	account    string
	// outage, if set, is the code with which every call fails.
	outage string
	// refuse returns the code with which a partition fails in a batch, or "".
	refuse func(values []string) string
	// before runs once, ahead of the next call of each action.
	before map[string]func()
}

func newFakeGlue(t *testing.T) *fakeGlue {
	g := &fakeGlue{
		t: t, tables: map[string]glueapi.Table{}, partitions: map[string]map[string]glueapi.Partition{},
		calls: map[string]int{}, before: map[string]func(){}, refuse: func([]string) string { return "" },
	}
	g.Config = &aws.Config{
		Region: "eu-west-1", BaseEndpoint: new("http://127.0.0.1:1"), HTTPClient: g,
		Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	}
	return g
}

// Do answers in the caller's goroutine, with no network.
func (g *fakeGlue) Do(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	g.ServeHTTP(w, r)
	return w.Result(), r.Context().Err()
}

func identity(values []string) string { return fmt.Sprintf("%q", values) }

type request struct {
	Name, TableName, NextToken, VersionID string
	TableInput                            glueapi.Table
	PartitionInputList                    []glueapi.Partition
	PartitionsToGet, PartitionsToDelete   []glueapi.Key
	Entries                               []struct{ PartitionInput glueapi.Partition }
}

type reply struct {
	Failure         string `json:"__type,omitzero"`
	Table           *glueapi.Table
	Partitions      []glueapi.Partition
	UnprocessedKeys []glueapi.Key
	NextToken       *string
	Errors          []partitionError
	Database        struct{ CatalogID string }
}

type partitionError struct {
	PartitionValues []string
	ErrorDetail     struct{ ErrorCode string }
}

func (g *fakeGlue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	var in request
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		g.t.Error(err)
	}
	g.mu.Lock()
	hook := g.before[action]
	delete(g.before, action)
	if g.mu.Unlock(); hook != nil {
		hook()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls[action]++
	out := g.answer(action, in)
	if out.Failure != "" {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(w).Encode(out)
}

func (g *fakeGlue) answer(action string, in request) (out reply) {
	if len(in.PartitionInputList) > 100 || len(in.Entries) > 100 || len(in.PartitionsToDelete) > 25 || len(in.PartitionsToGet) > 1000 {
		return reply{Failure: "ValidationException"}
	}
	if g.outage != "" {
		return reply{Failure: g.outage}
	}
	partitions := g.partitions[in.TableName]
	switch action {
	case "GetTable":
		if entry, ok := g.tables[in.Name]; ok {
			return reply{Table: &entry}
		}
		return reply{Failure: "EntityNotFoundException"}
	case "CreateTable", "UpdateTable":
		name := in.TableInput.Name
		old, exists := g.tables[name]
		switch {
		case !exists && action == "UpdateTable":
			return reply{Failure: "EntityNotFoundException"}
		case !exists:
			g.partitions[name] = map[string]glueapi.Partition{}
		case action == "CreateTable":
			return reply{Failure: "AlreadyExistsException"}
		case in.VersionID != old.Version:
			return reply{Failure: "ConcurrentModificationException"}
		}
		in.TableInput.Version = old.Version + "1"
		g.tables[name] = in.TableInput
	case "DeleteTable":
		delete(g.tables, in.Name)
	case "GetDatabase":
		out.Database.CatalogID = g.account
	case "GetPartitions":
		from, _ := strconv.Atoi(in.NextToken)
		for _, id := range slices.Sorted(maps.Keys(partitions))[from:] {
			if len(out.Partitions) == 40 {
				out.NextToken = new(strconv.Itoa(from + 40))
				break
			}
			out.Partitions = append(out.Partitions, partitions[id])
		}
	case "BatchGetPartition":
		for i, key := range in.PartitionsToGet {
			if i >= 40 {
				out.UnprocessedKeys = append(out.UnprocessedKeys, key)
			} else if p, ok := partitions[identity(key.Values)]; ok {
				out.Partitions = append(out.Partitions, p)
			}
		}
	case "BatchCreatePartition":
		for _, p := range in.PartitionInputList {
			code := g.refuse(p.Values)
			if _, exists := partitions[identity(p.Values)]; exists {
				code = "AlreadyExistsException"
			}
			if code == "" {
				partitions[identity(p.Values)] = p
			} else {
				out.Errors = append(out.Errors, partitionError{p.Values, struct{ ErrorCode string }{code}})
			}
		}
	case "BatchUpdatePartition":
		for _, e := range in.Entries {
			partitions[identity(e.PartitionInput.Values)] = e.PartitionInput
		}
	case "BatchDeletePartition":
		for _, key := range in.PartitionsToDelete {
			delete(partitions, identity(key.Values))
		}
	}
	return out
}
