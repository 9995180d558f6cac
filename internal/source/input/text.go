package input

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/transform"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/source/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/source/input/jsonscan"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
)

// maxHeaderBytes bounds the first row of a CSV file.
const maxHeaderBytes = 4 * mib

// text is a stream of UTF-8 whose head is in memory, for detecting its layout. The size of
// the head does not depend on the memory budget, so neither does the layout that is found.
type text struct {
	head []byte
	rest io.Reader // nil if head is all
}

// readHead reads enough to hold the first row of a CSV file, and most often
// many more. With an error it returns what came before.
func readHead(src io.Reader, escape csvscan.Escape) (text, error) {
	var head bytes.Buffer
	for size := headSize; ; size *= 2 {
		_, err := io.CopyN(&head, src, int64(size-head.Len()))
		t := text{bytes.TrimPrefix(head.Bytes(), []byte("\uFEFF")), src}
		if errors.Is(err, io.EOF) {
			return text{head: t.head}, nil
		}
		dialect := csvscan.Dialect{Delimiter: ',', Escape: escape}
		if err != nil || size == maxHeaderBytes || t.endsLinesWithCR(escape) || dialect.WholeRows(t.head) > 0 {
			return t, err
		}
	}
}

// from returns the text from an offset in its head on.
func (t text) from(offset int) io.Reader {
	if t.rest == nil {
		return bytes.NewReader(t.head[offset:])
	}
	return io.MultiReader(bytes.NewReader(t.head[offset:]), t.rest)
}

// sample returns the whole lines of the head.
func (t text) sample() []byte {
	if t.rest == nil {
		return t.head
	}
	return t.head[:bytes.LastIndexByte(t.head, '\n')+1]
}

func (t text) endsLinesWithCR(escape csvscan.Escape) bool {
	if escape == csvscan.EscapeDump { // MySQL leaves a CR in a cell as it is
		return false
	}
	i := bytes.IndexAny(t.head, "\r\n")
	return i >= 0 && i+1 < len(t.head) && t.head[i] == '\r' && t.head[i+1] != '\n' && bytes.Count(t.head[:i], []byte{'"'})%2 == 0
}

// lineFeeds turns each CR that no LF follows into LF.
type lineFeeds struct{ transform.NopResetter }

func (lineFeeds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for i, c := range src {
		switch last := i+1 == len(src); {
		case i == len(dst):
			return i, i, transform.ErrShortDst
		case c == '\r' && last && !atEOF:
			return i, i, transform.ErrShortSrc
		case c == '\r' && (last || src[i+1] != '\n'):
			c = '\n'
		}
		dst[i] = c
	}
	return len(src), len(src), nil
}

// openRows finds how a text file is laid out, and returns the reader of its rows.
func (p *pass) openRows(s *source, stream io.Reader) (*blockReader, error) {
	t, err := readHead(p.opts.decoded(stream), p.opts.Escape)
	if err == nil && t.endsLinesWithCR(p.opts.Escape) {
		t, err = readHead(transform.NewReader(t.from(0), lineFeeds{}), p.opts.Escape)
	}
	head := block{data: t.head, line: 1}
	if err != nil {
		return nil, head.failAtEnd(s.name, err)
	}
	if first := t.head[:min(len(t.head), 2)]; bytes.IndexByte(first, 0) >= 0 || bytes.IndexByte(first, 0xff) >= 0 {
		return nil, fault.BadInput("%s: %w", s.name, literal.AdviseEncoding(errNotUTF8))
	}
	rows := &blockReader{name: s.name, src: t.from(0), size: p.budget.block, longest: p.budget.row, rest: block{line: 1}}
	if s.format.isJSON() {
		s.rowEnd = '\n'
		if jsonscan.IsDocument(t.head, s.format == formatJSON) {
			s.rowEnd = jsonscan.RecordEnd
			rows.src = transform.NewReader(rows.src, &jsonscan.Records{})
		}
		rows.wholeRows = func(data []byte) int { return bytes.LastIndexByte(data, s.rowEnd) + 1 }
		return rows, nil
	}
	s.text = t
	s.header, err = p.findHeader(s)
	if err != nil || s.header == nil {
		return nil, err
	}
	end := len(t.sample()) - len(s.header.sample)
	rows.src = t.from(end)
	rows.wholeRows = s.header.dialect.WholeRows
	rows.rest = head.after(end)
	rows.rest.data = nil
	return rows, nil
}
