package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/mirror"
	"github.com/bucketlake/bucketlake/reader/verify"
)

// shownKeys is how many of a report's keys a person is shown.
const shownKeys = 100

func (f *verifyFlags) checkMirror(cmd *cobra.Command, location string) (_ verifyReport, err error) {
	if f.acrossPartitions || f.folder.engine.value != "" {
		return verifyReport{}, usagef("--from does not go with --across-partitions or --layout")
	}
	cfg := mirror.Config{
		From: f.from, Postgres: mirror.PostgresOptions{ReplicationFrom: f.replicationFrom},
		Memory: int64(f.memory), Parallel: int(f.parallel), SpillDir: f.spillDir, Logger: warningLogger(cmd),
	}
	limitMemory(cfg.Memory)
	mirrored := mirror.Table{Location: location, Storage: storageOf(cmd)}
	var before, found mirror.Comparison
	if f.repair && !f.dryRun {
		before, found, err = mirror.Repair(cmd.Context(), cfg, mirrored)
	} else {
		found, err = mirror.Verify(cmd.Context(), cfg, mirrored)
	}
	if err != nil {
		return verifyReport{}, mirrorError(err)
	}
	source := &sourceReport{comparisonReport: newComparisonReport(found)}
	if before.Total() > 0 {
		source.BeforeRepair = new(newComparisonReport(before))
	}
	return verifyReport{Instant: found.Instant, Rows: found.TableRows, Findings: []verify.Finding{}, Source: source}, nil
}

type sourceReport struct {
	comparisonReport
	BeforeRepair *comparisonReport `json:"before_repair,omitempty"`
}

type comparisonReport struct {
	Table    string `json:"table"`
	LSN      string `json:"lsn"`
	Rows     int64  `json:"rows"`
	Changed  int64  `json:"changed"`
	Missing  int64  `json:"missing"`
	Extra    int64  `json:"extra"`
	Repeated int64  `json:"repeated"`
	// Pending is a change of the source that the stream has yet to copy.
	Pending string      `json:"pending,omitempty"`
	Keys    []keyReport `json:"keys"`
	// unstorable is whether the source has a value that the table cannot hold.
	unstorable bool
}

type keyReport struct {
	Key        string `json:"key"`
	Kind       string `json:"kind"`
	Unstorable bool   `json:"unstorable,omitempty"`
}

func newComparisonReport(c mirror.Comparison) comparisonReport {
	r := comparisonReport{
		Table: c.SourceTable, LSN: c.LSN, Rows: c.SourceRows, Pending: c.Pending, Keys: []keyReport{},
		Changed: c.Changed, Missing: c.Missing, Extra: c.Extra, Repeated: c.Repeated,
		unstorable: c.Unstorable,
	}
	for _, d := range c.Differences {
		r.Keys = append(r.Keys, keyReport{d.Key, string(d.Kind), d.Unstorable})
	}
	return r
}

func (r *comparisonReport) total() int64 { return r.Changed + r.Missing + r.Extra + r.Repeated }

func (r *sourceReport) failure() error {
	if r.total() == 0 {
		return nil
	}
	differs := "the table differs"
	cures := r.sourceCures()
	switch {
	case r.BeforeRepair != nil:
		differs = "after the repair, the table still differs"
	case r.Pending != "":
		cures = append(cures, "the stream mends that with its copy, so start it, or see in its /healthz why the table has stopped")
	case cures == nil:
		cures = []string{"--repair mends that"}
	default:
		cures = append(cures, "then --repair mends what is left")
	}
	return errors.New(strings.Join(slices.Insert(cures, 0, differs+" from its source in "+counted(r.total(), "key")), "; "))
}

// sourceCures are for the differences that no repair mends.
func (r *comparisonReport) sourceCures() (cures []string) {
	if r.unstorable {
		cures = append(cures, "change the values that the table cannot hold in the source, or mirror to a new table that can")
	}
	if r.Repeated > 0 {
		cures = append(cures, "make the key unique in the source")
	}
	return cures
}

func (r *sourceReport) lines() []string {
	if r.BeforeRepair == nil {
		return r.comparisonReport.lines()
	}
	return slices.Concat(r.BeforeRepair.lines(), []string{"After the repair:"}, r.comparisonReport.lines())
}

func (r *comparisonReport) lines() (lines []string) {
	shown := r.Keys[:min(len(r.Keys), shownKeys)]
	for _, k := range shown {
		line := k.Kind + ": " + k.Key
		if k.Unstorable {
			line += " (the source's row has a value that the table cannot hold)"
		}
		lines = append(lines, line)
	}
	if more := r.total() - int64(len(shown)); more > 0 {
		lines = append(lines, fmt.Sprintf("and %s", counted(more, "other")))
	}
	if r.Pending != "" {
		lines = append(lines, "The stream has rows to copy, as "+r.Pending+".")
	}
	summary := "no difference"
	if r.total() > 0 {
		summary = fmt.Sprintf("%d changed, %d missing, %d extra", r.Changed, r.Missing, r.Extra)
	}
	if r.Repeated > 0 {
		summary += fmt.Sprintf(", %d repeated in the source", r.Repeated)
	}
	return append(lines, fmt.Sprintf("Compared %s of %s at LSN %s: %s.", counted(r.Rows, "row"), r.Table, r.LSN, summary))
}
