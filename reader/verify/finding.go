package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
)

// Kind is what is wrong. Scripts rely on the names.
type Kind string

// The kinds, which docs/guides/verifying.md describes.
const (
	Missing        Kind = "missing"
	Short          Kind = "short"
	Damaged        Kind = "damaged"
	BrokenTimeline Kind = "broken-timeline"
	WrongManifest  Kind = "wrong-manifest"
	WrongView      Kind = "wrong-view"
	StaleView      Kind = "stale-view"
	Unmarked       Kind = "unmarked"
	Stray          Kind = "stray"
	Unknown        Kind = "unknown"
	WrongBucket    Kind = "wrong-bucket"
	WrongPartition Kind = "wrong-partition"
	NoSuchBucket   Kind = "no-such-bucket"
	TwinGroups     Kind = "twin-groups"
	DoubledKey     Kind = "doubled-key"
	RepeatedKey    Kind = "repeated-key"
)

// Finding is one thing that is wrong with one file.
type Finding struct {
	Kind      Kind   `json:"kind"`
	Partition string `json:"partition"`
	// File is relative to the table.
	File string `json:"file"`
	// Rows counts the rows and tombstones at fault, for the kinds that are about keys.
	Rows   int64  `json:"rows,omitzero"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
	// Key is the record key of a RepeatedKey, and Partitions are those that have it.
	Key        string   `json:"key,omitzero"`
	Partitions []string `json:"partitions,omitzero"`

	// The fields from here on, and the type Role, are for the engine's own use.

	// Role is what the file is to the table.
	Role Role `json:"-"`
	// Hides has the committed files, if any, in whose place readers take a stray one.
	Hides filegroup.Slice `json:"-"`
	// BelongIn has the partitions of rows that are in the wrong one, or whose keys a
	// global table has there too.
	BelongIn []string `json:"-"`
}

// Role is what a file is to the table.
type Role uint8

// The roles.
const (
	// Current is a file that readers take, or should take, for the table's rows.
	Current Role = iota
	// Idle is a file that the table's rows do not depend on.
	Idle
	// Timeline is a file without which it is not known what the table holds.
	Timeline
)

// Lost reports whether some of the table's rows cannot be read.
func (f Finding) Lost() bool {
	return (f.Kind == Missing || f.Kind == Short || f.Kind == Damaged) && f.Role != Idle
}

func (f Finding) String() string {
	return fmt.Sprintf("%s: %s: %s; %s", f.Kind, f.File, f.Detail, f.Remedy)
}

const (
	remedyCopyBack = "copy the file back from a backup"
	remedyUnknown  = "move it out of the table if it does not belong there"
	remedyForeign  = "mend it with Hudi, as bucketlake does not write to this table"
)

func remedyRewrite() string { return repairWhich("rewrites the partition") }
func remedyMove() string    { return repairWhich("moves it aside") }
func remedyMark() string    { return repairWhich("writes it") }

func repairWhich(does string) string {
	return fmt.Sprintf("run %s, which %s", fault.Option("writer.Writer.Repair"), does)
}

func found(kind Kind, file filegroup.File, remedy, format string, args ...any) Finding {
	return Finding{Kind: kind, Partition: file.Partition, File: file.Path, Detail: fmt.Sprintf(format, args...), Remedy: remedy}
}

func lost(kind Kind, file filegroup.File, format string, args ...any) Finding {
	remedy := fmt.Sprintf("%s, or use %s to return to a commit before %s", remedyCopyBack, fault.Option("writer.Writer.Restore"), file.Instant)
	return found(kind, file, remedy, format, args...)
}

func sortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.File, b.File), cmp.Compare(a.Kind, b.Kind))
	})
}
