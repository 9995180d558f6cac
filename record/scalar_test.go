package record_test

import (
	"encoding/json"
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/bucketlake/bucketlake/record"
)

// wantStored writes v to a column of the given type, and reads it back.
func wantStored[T any](t *testing.T, v T, sqlType, want string) {
	t.Helper()
	b := batchOf("v "+sqlType, cell[T]{v})
	wantEqual(t, lines(b), []string{"v=" + want})
	wantEqual(t, lines(batchOf("v "+sqlType, object{"v": v})), lines(b))
	wantEqual(t, must(record.Rows[cell[T]](b)), []cell[T]{{v}})
}

func TestGoTypesServeOtherColumnTypes(t *testing.T) {
	wantStored(t, int64(-7), "INT", "-7")
	wantStored(t, 12, "DECIMAL(4,2)", "12.00")
	wantStored(t, 1<<30, "FLOAT", "1073741800")
	wantStored(t, uint64(math.MaxUint64), "DECIMAL(22,2)", "18446744073709551615.00")
	wantStored(t, uint8(255), "DOUBLE", "255")
	wantStored(t, 3.0, "BIGINT", "3")
	wantStored(t, 0.5, "FLOAT", "0.5")
	wantStored(t, float32(0.1), "DOUBLE", "0.10000000149011612")
	wantStored(t, float32(19.99), "DECIMAL(4,2)", "19.99")
	wantStored(t, decimal("100"), "INT", "100")
	wantStored(t, decimal("1.5"), "STRING", `"1.5"`)
	wantStored(t, "1.50", "DECIMAL(4,2)", "1.50")
	wantStored(t, "2024-01-15", "DATE", "2024-01-15")
	wantStored(t, "2024-01-15T10:00:00.5Z", "TIMESTAMP", "2024-01-15T10:00:00.5Z")
	wantStored(t, json.Number("9007199254740993"), "BIGINT", "9007199254740993")
	wantStored(t, json.RawMessage(`[]`), "STRING", `"[]"`)
	wantStored(t, someID, "STRING", `"`+someID.String()+`"`)
	wantStored(t, uuid.UUID([]byte("0123456789abcdef")), "BINARY", `"0123456789abcdef"`)
	wantStored(t, cents(150), "DECIMAL(4,2)", "1.50")
	wantStored(t, cents(150), "INT", "150")
}

func TestTimesAreTruncatedAndDatesKeepTheirZone(t *testing.T) {
	tokyo := time.FixedZone("", 9*60*60)
	b := batchOf("t TIMESTAMP, d DATE",
		object{"t": time.Unix(0, -1), "d": time.Date(2024, 1, 15, 0, 0, 0, 0, tokyo)},
		object{"t": time.Unix(0, 1999).In(tokyo)})
	wantEqual(t, lines(b), []string{"t=1969-12-31T23:59:59.999999Z d=2024-01-15", "t=1970-01-01T00:00:00.000001Z d=null"})
}

func TestWritingAMisfitNamesRowAndColumn(t *testing.T) {
	for _, c := range []struct {
		value           any
		sqlType, column string
	}{
		{1 << 31, "INT", "v"},
		{uint64(1 << 63), "BIGINT", "v"},
		{1<<53 + 1, "DOUBLE", "v"},
		{0.1, "FLOAT", "v"},
		{1.5, "INT", "v"},
		{math.NaN(), "DECIMAL(4,2)", "v"},
		{decimal("0.001"), "DECIMAL(4,2)", "v"},
		{cents(10000), "DECIMAL(4,2)", "v"},
		{"\xff", "STRING", "v"},
		{[]byte{0xff}, "STRING", "v"},
		{"2024-01-15T00:00:00.000000001Z", "TIMESTAMP", "v"},
		{day.Add(time.Hour), "DATE", "v"},
		{day.AddDate(300_000, 0, 0), "TIMESTAMP", "v"},
		{true, "INT", "v"},
		{day, "STRUCT<x: INT>", "v"},
		{map[string]int{"\xff": 1}, "MAP<STRING, INT>", "v.key"},
		{[]object{{"x": 1}, {"x": 1 << 40}}, "ARRAY<STRUCT<x: INT>>", "v.element.x"},
	} {
		s := schemaOf("v " + c.sqlType)
		wantMisfit(t, errorOf(record.NewBatch(s, []object{{"v": nil}, {"v": c.value}})), 1, c.column)
		wantMisfit(t, errorOf(record.NewBatch(s, []cell[any]{{nil}, {c.value}})), 1, c.column)
	}
}

func wantUnreadable[T any](t *testing.T, sqlType string, stored any) {
	t.Helper()
	b := batchOf("v "+sqlType, object{"v": nil}, object{"v": stored})
	wantMisfit(t, errorOf(record.Rows[cell[T]](b)), 1, "v")
}

func TestReadingAMisfitNamesRowAndColumn(t *testing.T) {
	wantUnreadable[int8](t, "INT", 128)
	wantUnreadable[*int32](t, "BIGINT", 1<<31)
	wantUnreadable[int](t, "DECIMAL(4,2)", "1.5")
	wantUnreadable[uint64](t, "BIGINT", -1)
	wantUnreadable[uint16](t, "INT", 1<<16)
	wantUnreadable[uint](t, "DOUBLE", 0.5)
	wantUnreadable[uint](t, "DECIMAL(4,2)", "-1")
	wantUnreadable[float32](t, "DOUBLE", 0.1)
	wantUnreadable[float64](t, "BIGINT", 1<<53+1)
	wantUnreadable[float64](t, "DECIMAL(30,20)", "0.12345678901234567891")
	wantUnreadable[uuid.UUID](t, "STRING", "nope")
	wantUnreadable[uuid.UUID](t, "BINARY", []byte("short"))
	wantUnreadable[record.Decimal](t, "STRING", "nope")
	wantUnreadable[netip.Addr](t, "STRING", "nope")
}

func TestMismatchedTypesFailWithoutRows(t *testing.T) {
	const sql, want = "v ARRAY<INT>", "column v.element is INT, which does not map to the Go type string"
	wantBadInput(t, errorOf(record.NewBatch(schemaOf(sql), []cell[[]string]{})), want)
	wantBadInput(t, errorOf(record.ColumnsOf[cell[[]string]](schemaOf(sql))), want)
	wantBadInput(t, errorOf(record.Rows[cell[[]string]](batchOf[object](sql))), want)
}
