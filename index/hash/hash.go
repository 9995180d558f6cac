// Package hash hashes keys to buckets, bit for bit as Hudi, Hive, Spark and Iceberg do.
// Arithmetic wraps at 32 bits, as in Java.
package hash

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Scheme is an engine's way to hash.
type Scheme string

// The schemes. Hive1 and Hive2 are Hive's bucketing_version 1 and 2.
const (
	Hive1 Scheme = "hive1"
	Hive2 Scheme = "hive2"
	Spark Scheme = "spark"
	// Iceberg takes one column. It has no bucket for a null, which Assign puts in bucket 0.
	Iceberg Scheme = "iceberg"
)

// Variant is a type of Hive's that a table here stores as a wider one, and that
// Hive hashes in another way.
type Variant uint8

// The variants of INT, and of STRING.
const (
	TinyInt Variant = iota + 1
	SmallInt
	Varchar
)

// StoredAs returns the kind that holds the variant's values.
func (v Variant) StoredAs() schema.Kind {
	if v == Varchar {
		return schema.String
	}
	return schema.Int
}

// Column is a bucket column.
type Column struct {
	schema.Field
	Variant Variant
}

// Hasher hashes rows of some columns. It is for one goroutine at a time.
type Hasher struct {
	scheme  Scheme
	columns []Column
	murmur  murmur
	buf     []byte
}

// New refuses the types whose buckets the engine does not fix.
func New(scheme Scheme, columns []Column) (*Hasher, error) {
	for _, c := range columns {
		switch k := c.Type.Kind; {
		case k.Nested(), k == schema.Float, k == schema.Double, k == schema.Bytes,
			k == schema.Timestamp && (scheme == Hive1 || scheme == Hive2),
			k == schema.Decimal && scheme == Hive2,
			k == schema.Boolean && scheme == Iceberg:
			return nil, fault.BadInput("column %s is %s, which the %s hash does not take; bucket by another column, or choose another hash",
				c.Name, c.Type, scheme)
		}
	}
	return &Hasher{scheme: scheme, columns: columns}, nil
}

// Assign sets each row's bucket, of n. parts has the columns' vectors.
func (h *Hasher) Assign(dst []int32, n int, parts []*column.Vector) {
	for row := range dst {
		dst[row] = h.scheme.bucket(h.hash(parts, row), int32(n))
	}
}

func (s Scheme) bucket(hash, n int32) int32 {
	if s == Spark {
		return int32((int64(hash%n) + int64(n)) % int64(n))
	}
	return hash & math.MaxInt32 % n
}

const hiveSeed, sparkSeed, icebergSeed = 104729, 42, 0

func (h *Hasher) hash(parts []*column.Vector, row int) (hash int32) {
	if h.scheme == Spark {
		hash = sparkSeed
	}
	for i, c := range h.columns {
		switch value := parts[i].ValueOrNil(row); {
		case value == nil && h.scheme == Spark:
		case value == nil:
			hash *= 31
		case h.scheme == Iceberg:
			hash = h.murmur.standard(icebergSeed, h.icebergBytes(c, value))
		case h.scheme == Spark:
			hash = h.murmur.spark(uint32(hash), h.sparkBytes(c, value))
		case h.scheme == Hive1 || c.Type.Kind == schema.Boolean || c.Variant == TinyInt:
			hash = 31*hash + hive1(c, value)
		default:
			hash = 31*hash + h.murmur.hive(hiveSeed, h.hiveBytes(c, value))
		}
	}
	return hash
}

func hive1(c Column, value []byte) (hash int32) {
	switch c.Type.Kind {
	case schema.Boolean:
		return int32(value[0])
	case schema.BigInt:
		n := scalar.Int(value)
		return int32(n>>32) ^ int32(n)
	case schema.Decimal:
		return hiveDecimal(value, c.Type.Scale)
	case schema.String:
		if c.Variant == Varchar {
			hash = 1
		}
		for _, b := range value {
			hash = 31*hash + int32(int8(b))
		}
		return hash
	default:
		return int32(scalar.Int(value))
	}
}

// hiveDecimal is Java's hash of a BigDecimal without the zeros that end its fraction.
func hiveDecimal(value []byte, scale int) (hash int32) {
	n := unscaled(value)
	for ten, rest := big.NewInt(10), new(big.Int); scale > 0 && rest.Rem(n, ten).Sign() == 0; scale-- {
		n.Quo(n, ten)
	}
	for word := range slices.Chunk(n.FillBytes(make([]byte, 16)), 4) {
		hash = 31*hash + int32(binary.BigEndian.Uint32(word))
	}
	return 31*int32(n.Sign())*hash + int32(scale)
}

// unscaled reads big-endian two's complement.
func unscaled(value []byte) *big.Int {
	n := new(big.Int).SetBytes(value)
	if value[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return n
}

func (h *Hasher) hiveBytes(c Column, value []byte) []byte {
	if c.Type.Kind == schema.String {
		return value
	}
	h.buf = append(h.buf[:0], value...)
	if c.Variant == SmallInt {
		h.buf = h.buf[:2]
	}
	slices.Reverse(h.buf)
	return h.buf
}

func (h *Hasher) sparkBytes(c Column, value []byte) []byte {
	switch {
	case c.Type.Kind == schema.Boolean:
		h.buf = scalar.AppendInt32(h.buf[:0], int32(value[0]))
	case c.Type.Kind == schema.Decimal && c.Type.Precision <= 18:
		h.buf, _ = scalar.AppendResized(h.buf[:0], value, 8)
		slices.Reverse(h.buf)
	case c.Type.Kind == schema.Decimal:
		return shortest(value)
	default:
		return value
	}
	return h.buf
}

// icebergBytes do not depend on an integer's or a decimal's width, so a widened column keeps its buckets.
func (h *Hasher) icebergBytes(c Column, value []byte) []byte {
	switch c.Type.Kind {
	case schema.String:
		return value
	case schema.Decimal:
		return shortest(value)
	default:
		h.buf = binary.LittleEndian.AppendUint64(h.buf[:0], uint64(scalar.Int(value)))
		return h.buf
	}
}

// shortest returns big-endian two's complement in as few bytes as keep its sign.
func shortest(value []byte) []byte {
	for len(value) > 1 && value[0] == byte(int8(value[1])>>7) {
		value = value[1:]
	}
	return value
}
