package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

func newChoice(value string, allowed ...string) *choice { return &choice{value, allowed} }

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(text string) error {
	if c.value = strings.ToLower(text); !slices.Contains(c.allowed, c.value) {
		return fmt.Errorf("it must be one of %s", strings.Join(c.allowed, ", "))
	}
	return nil
}

// byteSize is a flag such as 512MiB.
type byteSize int64

func (b *byteSize) String() string { return humanize.IBytes(uint64(*b)) }
func (b *byteSize) Type() string   { return "size" }

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt64/2 {
		return errors.New("it must be a size such as 512MiB or 2GiB")
	}
	*b = byteSize(n)
	return nil
}

// count is a flag that takes a whole number from 1 up. It is 0 if not given.
type count int

func (c *count) String() string { return strconv.Itoa(int(*c)) }
func (c *count) Type() string   { return "N" }

func (c *count) Set(text string) error {
	n, err := strconv.Atoi(text)
	if *c = count(n); err != nil || n < 1 {
		return errors.New("it must be a whole number, 1 or more")
	}
	return nil
}

// period is a flag for a length of time, which also takes days.
type period time.Duration

func (p *period) String() string { return formatPeriod(time.Duration(*p)) }
func (p *period) Type() string   { return "duration" }

func (p *period) Set(text string) error {
	unit := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		text, unit = days+"h", 24
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > math.MaxInt64/unit {
		return errors.New("it must be a length of time such as 90m, 24h or 7d")
	}
	*p = period(d * unit)
	return nil
}

func formatPeriod(d time.Duration) string {
	if d > 0 && d%time.Hour == 0 {
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return max(d, 0).String()
}

// names is a flag that lists columns, with commas or by repeating it.
type names []string

func (n *names) String() string { return strings.Join(*n, ",") }
func (n *names) Type() string   { return "a,b" }

func (n *names) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.TrimSpace(name); name == "" {
			return errors.New("a column's name is missing")
		}
		*n = append(*n, name)
	}
	return nil
}
