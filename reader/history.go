package reader

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
)

var (
	instantText = regexp.MustCompile(`^\d{14}(\d{3})?$`)
	noSeconds   = regexp.MustCompile(`^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d)($|[Z+-])`)
)

// ParseTime returns the instant time that text stands for. text is an instant,
// or a date with or without a time of day, such as 2024-01-15, 2024-01-15 08:30
// or 2024-01-15T08:30:00+01:00. It is in UTC unless it has a zone.
func ParseTime(text string) (string, error) {
	var t time.Time
	var err error
	if instantText.MatchString(text) {
		t, err = timeline.ParseTime(text)
	} else {
		var value []byte
		if value, err = scalar.Parse(nil, schema.Type{Kind: schema.Timestamp}, []byte(noSeconds.ReplaceAllString(text, "$1:00$2"))); err == nil {
			t = scalar.Time(value)
		}
	}
	if err != nil || t.Year() < 0 || t.Year() > 9999 {
		return "", fault.BadInput("%s is neither an instant such as 20240115083000123 nor a time such as 2024-01-15 or 2024-01-15T08:30:00Z", scalar.Quote([]byte(text)))
	}
	return timeline.FormatTime(t), nil
}

// history is a table with one listing of its timeline.
type history struct {
	table    *table.Table
	timeline *timeline.Timeline
}

// history reads the properties again too, as pruning by a stale layout would miss rows.
func (r *Reader) history(ctx context.Context) (history, error) {
	tbl, err := r.table.Reload(ctx)
	if err != nil {
		return history{}, err
	}
	tl, err := timeline.Load(ctx, tbl)
	return history{tbl, tl}, err
}

// view returns the table as of a time that ParseTime takes, or as it is now.
func (r *Reader) view(ctx context.Context, asOf string) (view, error) {
	h, err := r.history(ctx)
	if err != nil {
		return view{}, err
	}
	if asOf == "" {
		return viewOf(filegroup.NewSnapshot(ctx, h.table, h.timeline))
	}
	if asOf, err = ParseTime(asOf); err != nil {
		return view{}, err
	}
	if err := h.checkExisted(asOf); err != nil {
		return view{}, err
	}
	then, err := h.at(ctx, asOf)
	if err == nil && then.snapshot.Instant() == "" {
		err = fault.BadInput("%s did not exist at %s: it has no commit that old", h.table.URL(), spellInstant(asOf))
	}
	return then, err
}

func (h history) checkExisted(instant string) error {
	if first := h.timeline.First(); instant < first {
		return fault.BadInput("%s did not exist at %s: its first commit is %s", h.table.URL(), spellInstant(instant), spellInstant(first))
	}
	return nil
}

func (h history) at(ctx context.Context, instant string) (view, error) {
	return viewOf(filegroup.AsOf(ctx, h.table, h.timeline, instant))
}

func viewOf(snapshot *filegroup.Snapshot, err error) (view, error) {
	if err != nil {
		return view{}, err
	}
	return view{snapshot.Layout(), snapshot}, nil
}

// explain restates the error of reading some of a snapshot's slices. A file that
// a purge replaced after it was listed looks damaged, but has another size by now.
func explain(ctx context.Context, s *filegroup.Snapshot, listed []filegroup.Slice, cause error) error {
	if !errors.Is(cause, fault.ErrCorrupt) {
		return s.Explain(ctx, cause)
	}
	for _, slice := range filegroup.FilesOf(listed) {
		if !strings.Contains(cause.Error(), slice.Path) {
			continue
		}
		now, _ := s.Files(ctx, slice.Partition)
		if slices.ContainsFunc(now, func(f filegroup.File) bool { return f.Path == slice.Path && f.Size != slice.Size }) {
			return fault.Errorf(fault.ErrExpired, "%s was replaced during this read, as by a purge; read again", slice.Path)
		}
	}
	return cause
}

func spellInstant(instant string) string {
	t, err := timeline.ParseTime(instant)
	if err != nil {
		return instant
	}
	return instant + " (" + t.Format(time.RFC3339Nano) + ")"
}
