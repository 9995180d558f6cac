package input

import (
	"bytes"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input/literal"
	"github.com/bucketlake/bucketlake/internal/input/names"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// folder is a Hive-style folder, name=value, on the way to a file.
type folder struct {
	name, value string // an empty value is null
	// outer marks one above what the user named. It makes no new column.
	outer bool
}

// hiveFolders returns those on the way to a file that was found by a name.
func hiveFolders(fileURL, named string) []folder {
	if abs, err := filepath.Abs(named); err == nil && !strings.Contains(named, "://") {
		named = abs
	}
	path, named := filepath.ToSlash(fileURL), strings.TrimPrefix(filepath.ToSlash(named), "file://")
	shared := 0
	for shared < min(len(path), len(named)) && path[shared] == named[shared] {
		shared++
	}
	var folders []folder
	end := 0
	for segment := range strings.SplitAfterSeq(path, "/") {
		end += len(segment)
		segment, isFolder := strings.CutSuffix(segment, "/")
		if name, value, ok := strings.Cut(segment, "="); ok && isFolder && name != "" {
			if value == hiveNull {
				value = ""
			}
			folders = append(folders, folder{unescape(name), unescape(value), end < shared})
		}
	}
	return folders
}

// unescape leaves a name with a stray % as it is, as Hive does.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// matchFolders returns the folders that supply columns, under the names of these.
func (s *source) matchFolders(set *names.Set) ([]folder, error) {
	var matched []folder
	for _, f := range s.folders {
		match := set.Adopt
		if f.outer {
			match = set.Match
		}
		column, err := match(f.name)
		if err != nil {
			return nil, fault.BadInput("%s: folder %w", s.name, err)
		}
		f.name = column[0]
		i := slices.IndexFunc(matched, func(g folder) bool { return g.name == f.name })
		if i >= 0 && matched[i].value != f.value {
			return nil, fault.BadInput("%s: its folders give column %s two values", s.name, f.name)
		} else if i < 0 && f.name != "" {
			matched = append(matched, f)
		}
	}
	return matched, nil
}

// constant is the value that a folder gives to a column of a source's batches.
type constant struct {
	folder
	index int // among the columns
	node  *schema.Node
	value []byte // nil for null
}

func (s *source) setConstants(folders []folder, style literal.Style) error {
	for _, f := range folders {
		c := constant{folder: f, index: slices.Index(s.columns.Names(), f.name), node: s.columns.Column(f.name)}
		var err error
		if parser := literal.NewParser(c.node.Type, style); f.value != "" || c.node.Type.Kind.Nested() {
			c.value, err = parser.Parse(nil, []byte(f.value))
		}
		if err != nil {
			return fault.BadInput("%s, folder of column %s: %w", s.name, f.name, err)
		}
		s.constants = append(s.constants, c)
	}
	return nil
}

// withConstants returns a sink that fills in what the source's folders say. A
// value that a row has itself must agree.
func (s *source) withConstants(sink Sink) Sink {
	if len(s.constants) == 0 {
		return sink
	}
	return func(rows Rows) error {
		for _, c := range s.constants {
			if err := c.check(rows.Batch.Leaf(c.node)); err != nil {
				return err
			}
		}
		for _, c := range s.constants {
			c.fill(rows)
		}
		return sink(rows)
	}
}

func (c constant) check(v *column.Vector) error {
	for row := range v.Len {
		if own := v.ValueOrNil(row); own != nil && !bytes.Equal(own, c.value) {
			cause := fmt.Errorf("the row has %s, but its folder says %q", scalar.Quote(scalar.Format(nil, c.node.Type, own)), c.folder.value)
			return &fault.RowError{Row: row, Column: c.name, Cause: cause}
		}
	}
	return nil
}

func (c constant) fill(rows Rows) {
	v := rows.Batch.Leaf(c.node)
	var filled column.Vector // v's memory may be a Parquet reader's
	filled.Reset(v.Shape)
	filled.Data = make([]byte, 0, v.Len*(len(c.value)+column.PrefixLen))
	for row := range v.Len {
		if filled.AppendOrNull(c.value); rows.Present != nil {
			rows.Present.Value(row)[c.index/8] |= 1 << (c.index % 8)
		}
	}
	*v = filled
}
