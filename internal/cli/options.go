package cli

import (
	"regexp"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
)

// flagSpelling shows the library's options as the command's flags. An option is the flag
// that has its last name, as ClearMissing is --clear-missing, unless optionFlags has it.
type flagSpelling struct{}

// optionFlags has the options whose flag or command has another name. An entry may also be
// for one setting, which is then written as the option, "=" and the value.
var optionFlags = map[string]string{
	// Loads.
	"writer.OpDelete":          "--op delete",
	"writer.OpOverwrite":       "--op overwrite",
	"writer.OpOverwriteTable":  "--op overwrite-table",
	"writer.OpUpsert":          "--op upsert",
	"writer.Writer.Alter":      "`bucketlake alter`",
	"load.Input.DecimalMark=,": "--decimal-mark ,",
	"load.Input.Region":        "--input-region",
	"load.Input.Nulls":         "--null",

	// Readers.
	"reader.Query.AsOf=<commit>": "`bucketlake scan --as-of`",

	// Catalogs.
	"glue.Catalog.Sync":            "`bucketlake catalog`",
	"glue.Catalog.Register":        "--glue",
	"icebergrest.Catalog.Register": "--rest",
	"icebergrest.Registration.URL": "--rest-url",

	// Streams.
	"mirror.Config.Tables": "--config",
	"mirror.DropSlot":      "drop-slot",

	// The table's layout and settings.
	"timeline.Timeline.Since": "`bucketlake timeline`",
	"writer.Adopt":            "`bucketlake adopt`",
	"writer.Writer.Rescale":   "`bucketlake rescale`",

	// Writers and their upkeep.
	"writer.Writer.ChangeColumnTypes":     "alter --column-type",
	"writer.Writer.Restore":               "restore",
	"reader.ChangeQuery.Since=2000-01-01": "`changes --since 2000-01-01`",
	"writer.Writer.DeleteWhere":           "`bucketlake delete --where`",
	"writer.Writer.Repair":                "`bucketlake verify --repair`",
	"writer.Writer.Adopt":                 "adopt",
	"writer.Writer.Clean":                 "`bucketlake clean`",
	"writer.Writer.Publish":               "`bucketlake publish`",
	"writer.Writer.Purge":                 "`bucketlake delete --purge`",
	"writer.Writer.Savepoint":             "--at",
	"reader.Scan":                         "`bucketlake scan -o`",
	"verify.Table":                        "`bucketlake verify`",
}

// tableCommands has the subcommand and the flag for each method that a message names with its table.
var tableCommands = map[fault.Option]struct{ command, flag string }{
	"writer.Writer.ChangeColumnTypes": {"alter", "--column-type"},
	"table.Settings.Iceberg":          {"alter", "--iceberg"},
	"glue.Catalog.Sync":               {command: "catalog"},
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

func (flagSpelling) Option(o fault.Option) string {
	if flag, ok := optionFlags[string(o)]; ok {
		return flag
	}
	last := o[strings.LastIndexByte(string(o), '.')+1:]
	return "--" + strings.ToLower(wordStart.ReplaceAllString(string(last), "$1-$2"))
}

func (f flagSpelling) Setting(s fault.Setting) string {
	if c, ok := tableCommands[s.Option]; ok && s.Table != "" {
		words := []string{"bucketlake", c.command, shellWord(s.Table)}
		if c.flag != "" {
			words = append(words, c.flag, shellWord(s.Value))
		}
		return strings.Join(words, " ")
	}
	if flag, ok := optionFlags[string(s.Option)+"="+s.Value]; ok {
		return flag
	}
	return f.Option(s.Option) + " " + shellWord(s.Value)
}

var plainWord = regexp.MustCompile(`^[\w.,/:=@+-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
