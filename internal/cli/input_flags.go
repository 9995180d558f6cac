package cli

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // for --timezone where the system has no zones

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/bucketlake/bucketlake/internal/input"
	"github.com/bucketlake/bucketlake/internal/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/input/literal"
)

// registerInputFlags adds the flags that say how text files are written.
func registerInputFlags(flags *pflag.FlagSet, s *input.Spelling) {
	flags.Func("delimiter", "the `character` between cells, or tab (default found among , ; tab |)", func(text string) (err error) {
		s.Delimiter, err = parseDelimiter(text)
		return err
	})
	flags.Func("escape", "the `style` of backslash escapes: dump (Postgres, MySQL), spark or none", func(text string) error {
		styles := map[string]csvscan.Escape{"dump": csvscan.EscapeDump, "spark": csvscan.EscapeSpark, "none": csvscan.EscapeNone}
		if s.Escape = styles[text]; s.Escape == csvscan.EscapeUnknown {
			return errors.New("it must be dump, spark or none")
		}
		return nil
	})
	suggest(flags, "escape", "dump", "spark", "none")
	flags.StringArrayVar(&s.Nulls, "null", nil, "a `marker` that is null in any column, unless quoted; repeatable")
	flags.Func("decimal-mark", "the `mark` before a number's fraction: . or , (default found)", func(text string) error {
		if text != "." && text != "," {
			return errors.New("it must be . or ,")
		}
		s.DecimalMark = text[0]
		return nil
	})
	flags.Func("date-format", "the `format` of dates, such as DD/MM/YYYY or %m/%d/%y", func(text string) (err error) {
		s.DateLayout, err = literal.DateLayout(text)
		return err
	})
	flags.Func("timezone", "the `zone` of times in text that name none, such as Europe/Berlin or +02:00 (default UTC)", func(text string) (err error) {
		s.Zone, err = parseZone(text)
		return err
	})
	flags.BoolVar(&s.NoHeader, "no-header", false, "take the cells in the order of the table's columns, or of --schema")
	flags.Func("encoding", "the `name` of the text's encoding, such as windows-1252 or utf-16 (default utf-8)", func(text string) (err error) {
		if s.Encoding, err = htmlindex.Get(strings.Replace(text, "latin-", "latin", 1)); err != nil {
			return errors.New("it must be a name such as windows-1252, utf-16 or shift_jis")
		}
		return nil
	})
}

func parseDelimiter(text string) (byte, error) {
	switch {
	case text == "tab", text == `\t`:
		return '\t', nil
	case len(text) != 1 || text[0] == 0 || text[0] > '~' || strings.ContainsAny(text, "\"\r\n"):
		return 0, errors.New("it must be tab or one ASCII character, and no quote")
	}
	return text[0], nil
}

func parseZone(text string) (*time.Location, error) {
	zone, err := input.ParseZone(text)
	if err != nil {
		return nil, errors.New("it must be a zone such as Europe/Berlin, or an offset such as +02:00")
	}
	return zone, nil
}
