package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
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

// leafType is scalarType, with what the user and Arrow say of the leaf.
func (r *schemaReader) leafType(e element) (schema.Type, storedLeaf, error) {
	t, leaf, err := r.scalarType(e)
	var arrow arrowType
	if len(r.arrow) > 0 {
		arrow, r.arrow = r.arrow[0], r.arrow[1:]
	}
	bare := leaf.convert == nil && (t.Kind == schema.Int || t.Kind == schema.BigInt)
	switch long := bare && t.Kind == schema.BigInt; {
	case r.hex && t.Kind == schema.Bytes:
		t.Kind = schema.String
		leaf.convert = bytesToHex
	case long && arrow.kind == arrowDuration:
		leaf.convert = durationToMicros(arrow.unit, r.truncate)
	case long && arrow.kind == arrowTimestamp:
		t.Kind = schema.Timestamp
		r.setTimestamp(&leaf, arrow.unit, Gregorian)
	case long && arrow == arrowType{arrowDate, time.Millisecond}:
		t.Kind = schema.Date
		leaf.convert = millisToDate
	case bare && arrow.kind == arrowTime:
		t.Kind = schema.String
		leaf.convert = timeToText(arrow.unit)
	}
	return t, leaf, err
}

// setTimestamp has a leaf of INT64 read as a count of units from 1970.
func (r *schemaReader) setTimestamp(leaf *storedLeaf, unit time.Duration, calendar Calendar) {
	scale := toMicros(unit, r.truncate)
	switch {
	case unit == time.Nanosecond:
		leaf.nanos = readNanos
		leaf.convert = scale
	case calendar == Gregorian:
		leaf.convert = scale
	default:
		leaf.convert = r.clock.microsConverter(scale)
	}
}

func (r *schemaReader) scalarType(e element) (schema.Type, storedLeaf, error) {
	plain, known := physicalTypes[e.Type.V]
	t := schema.Type{Kind: plain.kind}
	leaf := storedLeaf{physical: e.Type.V, width: plain.width}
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
	ok := true
	integer := leaf.physical == format.Int32 || leaf.physical == format.Int64
	switch a := note.(type) {
	case *format.NullType:
		t.Kind = schema.String
		leaf.convert = refuseValue
	case nil, *format.BsonType, *format.GeometryType, *format.GeographyType:
		switch {
		case e.converted(deprecated.Interval):
			t.Kind = schema.String
			leaf.convert = intervalToText
			ok = fixed && leaf.width == 12
		case leaf.physical == format.Int96:
			leaf.nanos = r.clock.rebased(r.clock.int96, readInt96)
			leaf.convert = instantToMicros(leaf.nanos, r.truncate)
		case fixed:
			leaf.convert = appendAsIs
		}
	case *format.Float16Type:
		t.Kind = schema.Float
		leaf.convert = halfToFloat
		ok = fixed && leaf.width == 2
	case *format.TimeType:
		t.Kind = schema.String
		ok = integer && a.Unit.Value != nil
		if ok {
			leaf.convert = timeToText(a.Unit.Value.Duration())
		}
	case *format.StringType, *format.EnumType, *format.JsonType:
		t.Kind = schema.String
		ok = leaf.physical == format.ByteArray
	case *format.UUIDType:
		t.Kind = schema.String
		leaf.convert = uuidToText
		ok = fixed && leaf.width == len(uuid.UUID{})
	case *format.DateType:
		t.Kind = schema.Date
		leaf.convert = r.clock.dateConverter()
		ok = leaf.physical == format.Int32
	case *format.TimestampType:
		t.Kind = schema.Timestamp
		ok = leaf.physical == format.Int64 && a.Unit.Value != nil
		calendar := r.clock.dates
		if !a.IsAdjustedToUTC { // no writer kept times without a zone in the old calendar
			calendar = Gregorian
		}
		if ok {
			r.setTimestamp(&leaf, a.Unit.Value.Duration(), calendar)
		}
		leaf.micros = ok && a.IsAdjustedToUTC && a.Unit.Value.Duration() == time.Microsecond
	case *format.IntType:
		ok = integer
		if !a.IsSigned && a.BitWidth >= 32 {
			t, leaf.convert = unsignedType(leaf.width)
		}
	case *format.DecimalType:
		t = schema.DecimalOf(int(a.Precision), int(a.Scale))
		ok = (integer || plain.kind == schema.Bytes) && t.Precision > 0 && max(t.Precision, t.Scale, -t.Scale) <= maxDecimalDigits
		if t.Precision > schema.MaxPrecision || t.Scale < 0 || t.Scale > t.Precision {
			leaf.convert = decimalToText(t.Scale, integer)
			t = schema.Type{Kind: schema.String}
		} else if !fixed || leaf.width != t.Width() {
			leaf.convert = toDecimal(t, integer)
			leaf.integerDecimal = integer
		}
	default:
		ok = false
	}
	if !ok {
		name := "INTERVAL"
		if note != nil {
			name = note.String()
		}
		t = schema.Type{Kind: schema.Bytes}
		leaf.convert = appendAsIs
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
	if f.index != nil {
		nulls = append(nulls, false)
	}
	return nulls
}

// RetypeNulls replaces the schema, before any reading, with one that differs only
// at NullLeaves. Each must stay one leaf, and gain no repetition.
func (f *File) RetypeNulls(s *schema.Schema) { f.schema = s }

// RelabelMicros reads as milliseconds those of some leaves that the file labels
// as microseconds. It comes before any reading.
func (f *File) RelabelMicros(leaves schema.Millis) {
	f.leaves = slices.Clone(f.leaves)
	for i := range f.leaves {
		if f.leaves[i].micros && leaves[f.schema.Leaves()[i].Path] {
			f.leaves[i].convert = toMicros(time.Millisecond, false)
		}
	}
}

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
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MilliSeconds{}}}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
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
		var buf [8]byte
		digits := value
		if fromInteger {
			binary.BigEndian.PutUint64(buf[:], uint64(scalar.Int(value)))
			digits = buf[:]
		}
		dst, ok := scalar.AppendResized(dst, digits, width)
		if !ok {
			return dst, fmt.Errorf("the value has more digits than its type, %s", t)
		}
		return dst, nil
	}
}

func appendAsIs(dst, value []byte) ([]byte, error) { return append(dst, value...), nil }

func halfToFloat(dst, value []byte) ([]byte, error) {
	return scalar.AppendFloat32(dst, scalar.HalfFloat(binary.LittleEndian.Uint16(value))), nil
}
