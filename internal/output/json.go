package output

import (
	"io"
	"math"
	"unicode/utf8"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

type jsonlWriter struct {
	lineBuffer
	columns []jsonNode
}

func newJSONLWriter(w io.Writer, s *schema.Schema) *jsonlWriter {
	return &jsonlWriter{lineBuffer{out: w}, jsonNodes(s.Columns())}
}

func (j *jsonlWriter) Write(b *column.Batch) error {
	w := column.NewWalker(b)
	for range b.Rows() {
		j.buf = appendObject(j.buf, w, j.columns)
		if err := j.endLine(); err != nil {
			return err
		}
	}
	return nil
}

func (j *jsonlWriter) Close() error { return j.flush() }

// jsonNode is a node with its name already spelled as an object's key.
type jsonNode struct {
	*schema.Node
	key      []byte
	children []jsonNode
}

func jsonNodes(nodes []*schema.Node) []jsonNode {
	spelled := make([]jsonNode, len(nodes))
	for i, n := range nodes {
		spelled[i] = jsonNode{n, append(appendJSONString(nil, []byte(n.Name)), ':'), jsonNodes(n.Children)}
	}
	return spelled
}

func appendObject(dst []byte, w *column.Walker, fields []jsonNode) []byte {
	dst = append(dst, '{')
	for i := range fields {
		dst = append(fields[i].appendJSON(append(dst, fields[i].key...), w), ',')
	}
	return closeWith(dst, '}')
}

// closeWith ends an array or object whose every entry is followed by a comma.
func closeWith(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

func (n *jsonNode) appendJSON(dst []byte, w *column.Walker) []byte {
	if w.Null(n.Node) {
		return append(dst, "null"...)
	}
	switch n.Type.Kind {
	case schema.List:
		dst = append(dst, '[')
		for more := !w.Empty(n.Node); more; more = w.More(n.Node) {
			dst = append(n.children[0].appendJSON(dst, w), ',')
		}
		return closeWith(dst, ']')
	case schema.Map:
		dst = append(dst, '{')
		for more := !w.Empty(n.Node); more; more = w.More(n.Node) {
			dst = append(appendJSONString(dst, w.Value(n.Children[0])), ':')
			dst = append(n.children[1].appendJSON(dst, w), ',')
		}
		return closeWith(dst, '}')
	case schema.Struct:
		return appendObject(dst, w, n.children)
	default:
		return appendJSONScalar(dst, n.Type, w.Value(n.Node))
	}
}

// appendCell appends a value that is not null as the text of a cell: a scalar
// bare, and anything else as JSON.
func (n *jsonNode) appendCell(dst []byte, w *column.Walker) []byte {
	if n.Type.Kind.Nested() {
		return n.appendJSON(dst, w)
	}
	return scalar.Format(dst, n.Type, w.Value(n.Node))
}

func appendJSONScalar(dst []byte, t schema.Type, value []byte) []byte {
	switch t.Kind {
	case schema.String:
		return appendJSONString(dst, value)
	case schema.Boolean, schema.Int, schema.BigInt, schema.Decimal:
		return scalar.Format(dst, t, value)
	case schema.Float, schema.Double:
		if f := scalar.Float(value); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return scalar.Format(dst, t, value)
		}
	}
	return append(scalar.Format(append(dst, '"'), t, value), '"')
}

// appendJSONString quotes text. JSON cannot hold bytes that are not UTF-8, which
// only another tool can have stored: each becomes U+FFFD.
func appendJSONString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size - 1
				continue
			}
		} else if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, copied = append(dst, text[copied:i]...), i+1
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\r':
			dst = append(dst, `\r`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xF])
		default:
			dst = append(dst, `\ufffd`...)
		}
	}
	return append(append(dst, text[copied:]...), '"')
}
