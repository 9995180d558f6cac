package hash

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func columnOf(t *testing.T, engineType string) Column {
	var c Column
	switch engineType {
	case "tinyint":
		c.Variant, engineType = TinyInt, "int"
	case "smallint":
		c.Variant, engineType = SmallInt, "int"
	case "varchar(20)":
		c.Variant, engineType = Varchar, "string"
	}
	s, err := schema.ParseSQL("c " + engineType)
	must(t, err)
	c.Field = s.Fields()[0]
	return c
}

func vectorOf(t *testing.T, c Column, raw json.RawMessage) *column.Vector {
	v := new(column.Vector)
	v.Reset(column.Shape{Width: c.Type.Width(), MaxDef: 1})
	text, kind := string(raw), c.Type
	if text == "null" {
		v.AppendOrNull(nil)
		return v
	} else if raw[0] == '"' {
		must(t, json.Unmarshal(raw, &text))
	}
	if kind.Kind == schema.Timestamp {
		kind.Kind = schema.BigInt
	}
	value, err := scalar.Parse([]byte{}, kind, []byte(text))
	must(t, err)
	v.Append(value, 0)
	return v
}

func TestBucketsAreThoseOfHiveAndSpark(t *testing.T) {
	data, err := os.ReadFile(testenv.Shared(t, "vectors", "bucket-hashes.jsonl"))
	must(t, err)
	checked := make(map[Scheme]int)
	for line := range bytes.Lines(data) {
		var v struct {
			Scheme                   Scheme
			Types                    []string
			Values                   []json.RawMessage
			Hash, Bucket12, Bucket64 int32
		}
		if must(t, json.Unmarshal(line, &v)); v.Scheme == "hudi" {
			continue
		}
		var columns []Column
		var parts []*column.Vector
		for i, name := range v.Types {
			columns = append(columns, columnOf(t, name))
			parts = append(parts, vectorOf(t, columns[i], v.Values[i]))
		}
		h, err := New(v.Scheme, columns)
		must(t, err)
		got := []int32{h.hash(parts, 0), 0, 0}
		h.Assign(got[1:2], 12, parts)
		h.Assign(got[2:], 64, parts)
		if checked[v.Scheme]++; !slices.Equal(got, []int32{v.Hash, v.Bucket12, v.Bucket64}) {
			t.Errorf("got the hash and buckets %v for %s", got, line)
		}
	}
	if len(checked) != 3 {
		t.Errorf("the vectors were %v", checked)
	}
}

// The hashes are those of Appendix B of Iceberg's specification.
func TestHashesAreThoseOfIcebergsSpecification(t *testing.T) {
	for _, v := range []struct {
		kind, value string
		hash        int32
	}{
		{"int", `34`, 2017239379},
		{"bigint", `34`, 2017239379},
		{"decimal(4,2)", `"14.20"`, -500754589},
		{"decimal(38,2)", `"14.20"`, -500754589},
		{"date", `"2017-11-16"`, -653330422},
		{"timestamp", `1510871468000000`, -2047944441}, // 2017-11-16T22:31:08Z
		{"timestamp", `1510871468000001`, -1207196810},
		{"string", `"iceberg"`, 1210000089},
	} {
		c := columnOf(t, v.kind)
		parts := []*column.Vector{vectorOf(t, c, json.RawMessage(v.value))}
		h, err := New(Iceberg, []Column{c})
		must(t, err)
		got := []int32{h.hash(parts, 0), 0}
		h.Assign(got[1:], 1000, parts)
		if want := []int32{v.hash, v.hash & math.MaxInt32 % 1000}; !slices.Equal(got, want) {
			t.Errorf("the %s %s has the hash and bucket %v, want %v", v.kind, v.value, got, want)
		}
	}
}

func TestTypesWithNoFixedBucketsAreRefused(t *testing.T) {
	for scheme, name := range map[Scheme]string{Hive1: "timestamp", Hive2: "decimal(9,2)", Spark: "double", Iceberg: "boolean"} {
		if _, err := New(scheme, []Column{columnOf(t, name)}); !errors.Is(err, fault.ErrBadInput) {
			t.Errorf("%s takes %s: %v", scheme, name, err)
		}
	}
}
