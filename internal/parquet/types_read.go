package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// maxFixedWidth bounds the room that a null takes while it is being decoded.
const maxFixedWidth = 64 << 10

// converter appends a physical value in package scalar's form.
type converter func(dst, value []byte) ([]byte, error)

var physicalTypes = map[format.Type]struct {
	kind  schema.Kind
	width int
}{
	format.Boolean: {schema.Boolean, 1}, format.Int32: {schema.Int, 4}, format.Int64: {schema.BigInt, 8},
	format.Int96: {schema.Timestamp, 12}, format.Float: {schema.Float, 4}, format.Double: {schema.Double, 8},
	format.ByteArray: {schema.Bytes, 0}, format.FixedLenByteArray: {schema.Bytes, 0},
}

func scalarType(e element) (schema.Type, storedLeaf, error) {
	plain, known := physicalTypes[e.Type.V]
	t, leaf := schema.Type{Kind: plain.kind}, storedLeaf{physical: e.Type.V, width: plain.width}
	fixed := leaf.physical == format.FixedLenByteArray
	if fixed {
		leaf.width = int(e.TypeLength.V)
	}
	if !known || !e.Type.Valid || (fixed && leaf.width <= 0) {
		return t, leaf, fault.Corrupt("column %s has no valid type", e.Name)
	}
	if leaf.width > maxFixedWidth {
		leaf.unsupported = fmt.Sprintf("fixed values of more than %d bytes", maxFixedWidth)
		return t, leaf, nil
	}
	note := annotation(e)
	ok, integer := true, leaf.physical == format.Int32 || leaf.physical == format.Int64
	switch a := note.(type) {
	case *format.NullType:
		t.Kind, leaf.convert = schema.String, refuseValue
	case nil, *format.BsonType, *format.GeometryType, *format.GeographyType:
		switch {
		case e.converted(deprecated.Interval):
			t.Kind, leaf.convert, ok = schema.String, intervalToText, fixed && leaf.width == 12
		case leaf.physical == format.Int96:
			leaf.convert = int96ToMicros
		case fixed:
			leaf.convert = appendAsIs
		}
	case *format.Float16Type:
		t.Kind, leaf.convert, ok = schema.Float, halfToFloat, fixed && leaf.width == 2
	case *format.TimeType:
		if t.Kind, ok = schema.String, integer && a.Unit.Value != nil; ok {
			leaf.convert = timeToText(a.Unit.Value.Duration())
		}
	case *format.StringType, *format.EnumType, *format.JsonType:
		t.Kind, ok = schema.String, leaf.physical == format.ByteArray
	case *format.UUIDType:
		t.Kind, leaf.convert, ok = schema.String, uuidToText, fixed && leaf.width == len(uuid.UUID{})
	case *format.DateType:
		t.Kind, ok = schema.Date, leaf.physical == format.Int32
	case *format.TimestampType:
		t.Kind, ok = schema.Timestamp, leaf.physical == format.Int64 && a.Unit.Value != nil
		if ok {
			leaf.convert = toMicros(a.Unit.Value.Duration())
		}
	case *format.IntType:
		if ok = integer; !a.IsSigned && a.BitWidth >= 32 {
			t, leaf.convert = unsignedType(leaf.width)
		}
	case *format.DecimalType:
		t = schema.DecimalOf(int(a.Precision), int(a.Scale))
		ok = (integer || plain.kind == schema.Bytes) && t.Precision > 0 && max(t.Precision, t.Scale, -t.Scale) <= maxDecimalDigits
		if t.Precision > schema.MaxPrecision || t.Scale < 0 || t.Scale > t.Precision {
			t, leaf.convert = schema.Type{Kind: schema.String}, decimalToText(t.Scale, integer)
		} else if !fixed || leaf.width != t.Width() {
			leaf.convert = toDecimal(t, integer)
		}
	default:
		ok = false
	}
	if !ok {
		name := "INTERVAL"
		if note != nil {
			name = note.String()
		}
		t, leaf.convert = schema.Type{Kind: schema.Bytes}, appendAsIs
		leaf.unsupported = fmt.Sprintf("the Parquet type %s stored as %s", name, leaf.physical)
	}
	return t, leaf, nil
}

func refuseValue(dst, _ []byte) ([]byte, error) {
	return dst, errors.New("the column has the Parquet type NULL, but holds a value")
}

// NullLeaves says of each leaf whether it has the NULL type, which Schema gives as STRING.
func (f *File) NullLeaves() []bool {
	nulls := make([]bool, 0, len(f.leaves))
	for _, e := range f.footer.Schema[1:] {
		if e.NumChildren.V <= 0 {
			_, isNull := e.LogicalType.Value.(*format.NullType)
			nulls = append(nulls, isNull)
		}
	}
	return nulls
}

// RetypeNulls replaces the schema, before any reading, with one that differs only
// at NullLeaves. Each must stay one leaf, and gain no repetition.
func (f *File) RetypeNulls(s *schema.Schema) { f.schema = s }

// annotation returns the logical type, made from the converted type in old files.
func annotation(e element) format.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	switch e.ConvertedType.V {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &format.StringType{}
	case deprecated.Decimal:
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimestampMillis:
		return &format.TimestampType{Unit: format.TimeUnit{Value: &format.MilliSeconds{}}}
	case deprecated.TimestampMicros:
		return &format.TimestampType{Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	case deprecated.TimeMillis:
		return &format.TimeType{Unit: format.TimeUnit{Value: &format.MilliSeconds{}}}
	case deprecated.TimeMicros:
		return &format.TimeType{Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	case deprecated.Uint32:
		return &format.IntType{BitWidth: 32}
	case deprecated.Uint64:
		return &format.IntType{BitWidth: 64}
	default:
		return nil
	}
}

func unsignedType(width int) (schema.Type, converter) {
	if width == 4 {
		return schema.Type{Kind: schema.BigInt}, func(dst, value []byte) ([]byte, error) {
			return scalar.AppendInt64(dst, int64(binary.LittleEndian.Uint32(value))), nil
		}
	}
	return schema.DecimalOf(20, 0), func(dst, value []byte) ([]byte, error) {
		return binary.BigEndian.AppendUint64(append(dst, 0), binary.LittleEndian.Uint64(value)), nil
	}
}

func toDecimal(t schema.Type, fromInteger bool) converter {
	width := t.Width()
	return func(dst, value []byte) ([]byte, error) {
		if fromInteger {
			var buf [8]byte
			value = binary.BigEndian.AppendUint64(buf[:0], uint64(scalar.Int(value)))
		}
		dst, ok := scalar.AppendResized(dst, value, width)
		if !ok {
			return dst, fmt.Errorf("the value has more digits than its type, %s", t)
		}
		return dst, nil
	}
}

func toMicros(unit time.Duration) converter {
	switch unit {
	case time.Millisecond:
		return func(dst, value []byte) ([]byte, error) {
			millis := scalar.Int(value)
			if millis > math.MaxInt64/1000 || millis < math.MinInt64/1000 {
				return dst, fmt.Errorf("%d milliseconds from 1970 are outside the range of TIMESTAMP", millis)
			}
			return scalar.AppendInt64(dst, millis*1000), nil
		}
	case time.Nanosecond:
		return func(dst, value []byte) ([]byte, error) {
			nanos := scalar.Int(value)
			if nanos%1000 != 0 {
				return scalar.AppendTime(dst, schema.Timestamp, time.Unix(0, nanos).UTC()) // for its error
			}
			return scalar.AppendInt64(dst, nanos/1000), nil
		}
	default:
		return nil
	}
}

// int96ToMicros reads nanoseconds of the day, then a Julian day number.
func int96ToMicros(dst, value []byte) ([]byte, error) {
	const julianEpoch = 2440588
	seconds := (scalar.Int(value[8:]) - julianEpoch) * 24 * 60 * 60
	return scalar.AppendTime(dst, schema.Timestamp, time.Unix(seconds, scalar.Int(value[:8])).UTC())
}

func appendAsIs(dst, value []byte) ([]byte, error) { return append(dst, value...), nil }

// halfToFloat widens IEEE 754's 16-bit floats, which is exact.
func halfToFloat(dst, value []byte) ([]byte, error) {
	half := uint32(binary.LittleEndian.Uint16(value))
	exponent, fraction := half>>10&0x1F, half&0x3FF
	var magnitude uint32
	switch exponent {
	case 0:
		magnitude = math.Float32bits(float32(fraction) * 0x1p-24)
	case 0x1F:
		magnitude = 0xFF<<23 | fraction<<13
	default:
		magnitude = (exponent-15+127)<<23 | fraction<<13
	}
	return binary.LittleEndian.AppendUint32(dst, half>>15<<31|magnitude), nil
}
