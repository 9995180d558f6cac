package record_test

import (
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/record"
)

func TestParsedSchemasListTheirColumns(t *testing.T) {
	want := []record.Column{{Name: "id", Type: "BIGINT"}, {Name: "tags", Type: "ARRAY<STRING>"}}
	wantEqual(t, schemaOf("id long, tags array<text>").Columns(), want)
	const avro = `{"type":"record","name":"r","fields":[{"name":"id","type":"long"},{"name":"tags","type":{"type":"array","items":"string"}}]}`
	wantEqual(t, must(record.ParseAvroSchema(avro)).Columns(), want)

	wantBadInput(t, errorOf(record.ParseSchema("id")), "expected BOOLEAN")
	wantBadInput(t, errorOf(record.ParseAvroSchema(`{"type":"record","name":"r","fields":[{"name":"u","type":["int","string"]}]}`)), "union")
}

func TestSchemaOfEveryType(t *testing.T) {
	wantEqual(t, must(record.SchemaOf[*everything]()).String(), "created_by STRING, revision INT, "+
		"flag BOOLEAN, tiny INT, count BIGINT, unsigned BIGINT, single FLOAT, wide DOUBLE, label STRING, blob BINARY, "+
		"at TIMESTAMP, day DATE, id STRING, amount DECIMAL(12,2), cents DECIMAL(9,2), host STRING, "+
		"note STRING, seen TIMESTAMP, maybe DECIMAL(4,1), parent STRING, score INT, days ARRAY<DATE>, grid ARRAY<ARRAY<INT>>, "+
		"prices MAP<STRING, DECIMAL(6,3)>, home STRUCT<city: STRING, zip: INT>, visits MAP<STRING, ARRAY<STRUCT<city: STRING, zip: INT>>>")
}

func TestSchemaOfNamesColumnsInSnakeCase(t *testing.T) {
	type row struct {
		ID, OrderID, HTTPServer, UserIDs, Line2, SHA256Sum, URLsSeen, IsOK bool
		time.Time
	}
	var names []string
	for _, c := range must(record.SchemaOf[row]()).Columns() {
		names = append(names, c.Name)
	}
	wantEqual(t, names, []string{"id", "order_id", "http_server", "user_ids", "line2", "sha256_sum", "urls_seen", "is_ok", "time"})
}

func TestSchemaOfRefusals(t *testing.T) {
	type badOption struct {
		V string `bucketlake:"v,omitempty"`
	}
	type tooPrecise struct {
		V string `bucketlake:"v,decimal(39,0)"`
	}
	type wrongOption struct {
		V []int `bucketlake:"v,date"`
	}
	type twice struct {
		A int
		B int `bucketlake:"a"`
	}
	type hidden struct {
		_ int `bucketlake:"v"`
	}
	type hiddenPointer struct{ *address }
	for want, err := range map[string]error{
		"use ParseSchema":               errorOf(record.SchemaOf[object]()),
		"a row must be a struct":        errorOf(record.SchemaOf[int]()),
		"at least one column":           errorOf(record.SchemaOf[struct{}]()),
		"needs a precision and a scale": errorOf(record.SchemaOf[cell[record.Decimal]]()),
		"Go type interface {}":          errorOf(record.SchemaOf[cell[any]]()),
		"Go type map[int]string":        errorOf(record.SchemaOf[cell[map[int]string]]()),
		"Go type chan int":              errorOf(record.SchemaOf[cell[chan int]]()),
		`option "omitempty"`:            errorOf(record.SchemaOf[badOption]()),
		`option "decimal(39,0)"`:        errorOf(record.SchemaOf[tooPrecise]()),
		"wrongOption.V is tagged DATE":  errorOf(record.SchemaOf[wrongOption]()),
		`"a" appears twice`:             errorOf(record.SchemaOf[twice]()),
		"tag but is unexported":         errorOf(record.SchemaOf[hidden]()),
		"unexported pointer":            errorOf(record.SchemaOf[hiddenPointer]()),
	} {
		wantBadInput(t, err, want)
	}
}

func TestRecursiveTypesAreRefusedEverywhere(t *testing.T) {
	type tree struct{ Children map[string][]*tree }
	const want = "holds itself"
	s := schemaOf("v STRUCT<x: INT>")
	wantBadInput(t, errorOf(record.SchemaOf[tree]()), want)
	wantBadInput(t, errorOf(record.ColumnsOf[tree](s)), want)
	wantBadInput(t, errorOf(record.NewBatch(s, []cell[tree]{})), want)
	wantBadInput(t, errorOf(record.NewBatch(s, []object{{"v": tree{}}})), want)
	wantBadInput(t, errorOf(record.Rows[tree](batchOf[object]("v INT"))), want)
}

func TestMissingSchemasAndBatchesAreErrors(t *testing.T) {
	wantBadInput(t, errorOf(record.NewBatch[object](nil, nil)), "no schema")
	wantBadInput(t, errorOf(record.ColumnsOf[object](new(record.Schema))), "no schema")
	wantBadInput(t, errorOf(record.Rows[object](nil)), "no batch")
	wantEqual(t, new(record.Batch).Len(), 0)
}
