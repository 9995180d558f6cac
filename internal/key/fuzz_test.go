package key

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
)

// FuzzKeysAndPartitions takes its texts for a partition's spec, folder and value, and for keys.
func FuzzKeysAndPartitions(f *testing.F) {
	f.Add("d = Day( at )", "a:1,b:2")
	f.Add("a=x%2Fy", "../é +%41")
	f.Add(defaultPartition, nullPart)
	f.Fuzz(func(t *testing.T, a, b string) {
		checkSpec(t, a)
		checkFolder(t, a)
		checkFolder(t, b)
		if utf8.ValidString(a) && utf8.ValidString(b) && a != "" && b != "" && a != null && b != null {
			checkKey(t, "a STRING", a)
			checkKey(t, "a STRING, b STRING", a, b)
		}
	})
}

func checkSpec(t *testing.T, spec string) {
	p, err := ParsePartition(spec)
	if err != nil {
		if !errors.Is(err, fault.ErrBadInput) {
			t.Errorf("%q: %v", spec, err)
		}
		return
	}
	if back, err := ParsePartition(p.String()); err != nil || back != p || (p.Derived() && p.Type().Kind == 0) {
		t.Errorf("%q is %+v, which reads back as %+v, %v", spec, p, back, err)
	}
}

func checkFolder(t *testing.T, value string) {
	FolderText(value)
	folder, err := Folder(parseSchema(t, "a STRING").Column("a"), []byte(value))
	if err != nil {
		return
	}
	if value == defaultPartition {
		value = ""
	}
	if got := FolderText(folder); string(got) != value || strings.ContainsAny(folder, "/\\\x00") {
		t.Errorf("%q has the folder %q, which reads back as %q", value, folder, got)
	}
}

// checkKey demands that a key is taken just when Hudi reads it back.
func checkKey(t *testing.T, sql string, row ...string) {
	b := batchOf(t, sql, row)
	codec, parts := keyOf(t, b)
	_, err := codec.Check(parts)
	read := hudiValues(string(codec.Texts(new(column.Vector), parts).Value(0)), b.Schema().Names()...)
	marks := len(row) > 1 && (slices.Contains(row, nullPart) || slices.Contains(row, emptyPart))
	if (err == nil) != (slices.Equal(read, row) && !marks) {
		t.Errorf("%q reads back as %q, and Check gives %v", row, read, err)
	}
}
