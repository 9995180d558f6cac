package iceberg

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"

	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Iceberg finds an Avro field by an id that is written beside its name. A partition's record differs from table to
// table, so the schemas are spelled here, and the records are written field by field.

func required(id int32, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"field-id":%d}`, name, avroType, id)
}

func optional(id int32, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null,"field-id":%d}`, name, avroType, id)
}

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func arrayOf(elementID int32, avroType string) string {
	return fmt.Sprintf(`{"type":"array","items":%s,"element-id":%d}`, avroType, elementID)
}

// byColumn is a map from column ids.
func byColumn(keyID, valueID int32, avroType string) string {
	pair := record(fmt.Sprintf("k%d_v%d", keyID, valueID), required(keyID, "key", avroInt), required(valueID, "value", avroType))
	return fmt.Sprintf(`{"type":"array","items":%s,"logicalType":"map"}`, pair)
}

const (
	avroBoolean = `"boolean"`
	avroInt     = `"int"`
	avroLong    = `"long"`
	avroString  = `"string"`
	avroBytes   = `"bytes"`
)

// CanPartition reports whether values of a kind can be a file's partition.
func CanPartition(kind schema.Kind) bool { return avroType(schema.Type{Kind: kind}, 0) != "" }

// avroType spells the type of the partition field that has the given id.
func avroType(t schema.Type, id int32) string {
	switch t.Kind {
	case schema.Boolean:
		return avroBoolean
	case schema.Int:
		return avroInt
	case schema.BigInt:
		return avroLong
	case schema.String:
		return avroString
	case schema.Date:
		return `{"type":"int","logicalType":"date"}`
	case schema.Decimal:
		return fmt.Sprintf(`{"type":"fixed","name":"decimal_%d","size":%d,"logicalType":"decimal","precision":%d,"scale":%d}`,
			id, t.Width(), t.Precision, t.Scale)
	default:
		return ""
	}
}

// recordWriter adds optional values to Avro's primitives.
type recordWriter struct{ *avro.Writer }

// present starts an optional value, and reports whether it must follow.
func (w recordWriter) present(is bool) bool {
	if is {
		w.WriteLong(1)
	} else {
		w.WriteLong(0)
	}
	return is
}

func (w recordWriter) optionalBytes(value []byte) {
	if w.present(value != nil) {
		w.WriteBytes(value)
	}
}

// optionalScalar writes a value in package scalar's form as [avroType] has it.
func (w recordWriter) optionalScalar(kind schema.Kind, value []byte) {
	switch {
	case !w.present(value != nil):
	case kind == schema.String:
		w.WriteBytes(value)
	case kind == schema.Boolean, kind == schema.Decimal:
		_, _ = w.Write(value) // which only appends
	default:
		w.WriteLong(scalar.Int(value))
	}
}

// writeArray writes an optional array that is present.
func writeArray[T any](w recordWriter, items []T, write func(T)) {
	w.present(true)
	if len(items) > 0 {
		w.WriteLong(int64(len(items)))
	}
	for _, item := range items {
		write(item)
	}
	w.WriteLong(0)
}

// encodeAvro returns an Avro file with a record for each item.
func encodeAvro[T any](schemaText string, header map[string][]byte, items []T, write func(recordWriter, T)) ([]byte, error) {
	// The header is never compressed, and is most of a file with fewer records than this.
	const worthCompressing = 16
	codec := ocf.Null
	if len(items) >= worthCompressing {
		codec = ocf.Deflate
	}
	var data bytes.Buffer
	// The encoder takes records that are already encoded, and so needs of the schema only its text.
	file, err := ocf.NewEncoderWithSchema(avro.NewNullSchema(), &data, ocf.WithMetadata(header), ocf.WithCodec(codec),
		ocf.WithCompressionLevel(1), ocf.WithBlockLength(len(items)+1),
		ocf.WithSchemaMarshaler(func(avro.Schema) ([]byte, error) { return []byte(schemaText), nil }))
	if err != nil {
		return nil, err
	}
	w := recordWriter{avro.NewWriter(nil, 1024)}
	for _, item := range items {
		w.Reset(nil)
		write(w, item)
		if _, err := file.Write(w.Buffer()); err != nil {
			return nil, err
		}
	}
	err = file.Close()
	return data.Bytes(), err
}
