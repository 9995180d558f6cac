package input

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bucketlake/bucketlake/internal/fault"
)

var errNotUTF8 = errors.New("the text is not valid UTF-8: give --encoding, such as windows-1252 or utf-16")

// decoded returns text as UTF-8. With no encoding it is that already, and is
// checked as it is parsed.
func decoded(text io.Reader, e encoding.Encoding) io.Reader {
	if e == nil {
		return text
	}
	return transform.NewReader(text, transform.Chain(unicode.BOMOverride(e.NewDecoder()), noReplacements{}))
}

// noReplacements fails at U+FFFD, which decoders put for bytes that are not valid.
type noReplacements struct{ transform.NopResetter }

func (noReplacements) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	if i := bytes.Index(src, []byte(string(utf8.RuneError))); i >= 0 {
		src, err = src[:i], &fault.RowError{Cause: errors.New("the text is not valid in the given --encoding")}
	}
	n := copy(dst, src)
	if n < len(src) {
		err = transform.ErrShortDst
	}
	return n, n, err
}
