package fault

import (
	"fmt"
	"sync/atomic"
)

// Option is something that a message tells the user to set or to call. It holds the name
// that a Go program knows it by, such as "load.Job.Partial" or "writer.Writer.Repair".
// In the command's messages it is printed as a flag or a subcommand; see [SpellOptions].
type Option string

// Setting is an option with the value to give it.
type Setting struct {
	Option Option
	Value  string
	// Table is the location of the table on which to call Option, if that is a method. Only a
	// command line has to name it, since a Go program has the table open.
	Table string
}

// To returns the option with a value.
func (o Option) To(value string) Setting { return Setting{Option: o, Value: value} }

// On returns the setting for the table at a location.
func (s Setting) On(table string) Setting {
	s.Table = table
	return s
}

// Spelling is how a program shows options to its users.
type Spelling interface {
	Option(Option) string
	Setting(Setting) string
}

var spelling atomic.Pointer[Spelling]

// SpellOptions makes all later messages of the process name options in another way. It is
// process-wide because messages also leave as notes, as log lines, and through a cluster's server.
func SpellOptions(s Spelling) { spelling.Store(&s) }

func (o Option) String() string {
	if s := spelling.Load(); s != nil {
		return (*s).Option(o)
	}
	return string(o)
}

func (s Setting) String() string {
	if own := spelling.Load(); own != nil {
		return (*own).Setting(s)
	}
	if s.Value == "" && s.Table != "" { // a method with no argument
		return string(s.Option)
	}
	return fmt.Sprintf("%s %q", s.Option, s.Value)
}
