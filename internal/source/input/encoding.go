package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
)

var errNotUTF8 = errors.New("the text is not valid UTF-8")

// decoded returns a file's text as UTF-8. A byte order mark overrules the encoding.
func (s *Spelling) decoded(text io.Reader) io.Reader {
	const leastMarkByte = 0xef
	buffered := bufio.NewReaderSize(text, headSize)
	if s.Encoding != nil && s.Encoding != unicode.UTF8 {
		return transform.NewReader(buffered, s.decoder())
	}
	// UTF-8 is checked as it is parsed, so with no mark it can be read straight into the blocks.
	if first, err := buffered.Peek(1); err == nil && first[0] < leastMarkByte {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

func (s *Spelling) decoder() transform.Transformer {
	decoder := unicode.BOMOverride(s.Encoding.NewDecoder())
	if s.AllowReplacements {
		return decoder
	}
	return transform.Chain(decoder, noReplacements{})
}

// noReplacements fails at U+FFFD, which decoders put for bytes that are not valid.
type noReplacements struct{ transform.NopResetter }

func (noReplacements) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	if i := bytes.Index(src, []byte(string(utf8.RuneError))); i >= 0 {
		src = src[:i]
		err = &fault.RowError{Cause: fmt.Errorf("the text is not valid in the given %s, or has the replacement character U+FFFD: "+
			"correct the encoding, or give %s to store that character", option.Encoding, option.AllowReplacements)}
	}
	n := copy(dst, src)
	if n < len(src) {
		err = transform.ErrShortDst
	}
	return n, n, err
}
