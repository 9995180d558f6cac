package logfile

import "encoding/binary"

// cursor reads big-endian fields. Past the end it is short, and returns zeros.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint32() uint32 {
	if b := c.take(4); !c.short {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (c *cursor) uint64() uint64 {
	if b := c.take(8); !c.short {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// finished reports whether exactly all the bytes were read.
func (c *cursor) finished() bool { return !c.short && len(c.rest) == 0 }
