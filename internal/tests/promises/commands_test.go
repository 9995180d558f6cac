package promises

import (
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bucketlake/bucketlake/internal/cli"
	"github.com/bucketlake/bucketlake/internal/cluster"
)

func TestCommandsAndFlagsOnlyGrow(t *testing.T) {
	onlyGrows(t, "flags.txt", slices.Concat(flagsOf(cli.Command()), flagsOf(cli.ClusterCommand(new(cluster.Temporal)))))
}

func flagsOf(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		name := cmd.CommandPath() + " --" + f.Name
		lines = append(lines, strings.TrimSpace(fmt.Sprint(name, " ", f.Value.Type(), " ", f.DefValue)))
		if f.Shorthand != "" {
			lines = append(lines, name+" is also -"+f.Shorthand)
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, flagsOf(sub)...)
	}
	return lines
}

// A report is a type of package cli that has the method text. Each is recorded under its name.
func TestJSONFieldsOnlyGrow(t *testing.T) {
	b := listBuild(t)
	scope := b.check(t, module+"/internal/cli", b.sources(t, module+"/internal/cli")).Scope()
	report := scope.Lookup("report").Type().Underlying().(*types.Interface)
	var lines []string
	for _, name := range scope.Names() {
		if o, ok := scope.Lookup(name).(*types.TypeName); ok && types.Implements(types.NewPointer(o.Type()), report) {
			lines = append(lines, fieldsOf(name+" ", o.Type())...)
		}
	}
	onlyGrows(t, "json.txt", lines)
}

// fieldsOf returns the path and the kind of each value that encoding/json makes of a type.
// A field that can be left out ends in "?".
func fieldsOf(path string, of types.Type) (lines []string) {
	if m, _, _ := types.LookupFieldOrMethod(of, true, nil, "MarshalJSON"); m != nil {
		return []string{path + " any"}
	} else if m, _, _ := types.LookupFieldOrMethod(of, true, nil, "MarshalText"); m != nil {
		return []string{path + " string"}
	}
	switch u := of.Underlying().(type) {
	case *types.Pointer:
		return fieldsOf(path, u.Elem())
	case *types.Slice:
		return fieldsOf(path+"[]", u.Elem())
	case *types.Map:
		return fieldsOf(path+".*", u.Elem())
	case *types.Struct:
		for i := range u.NumFields() {
			name, options, _ := strings.Cut(reflect.StructTag(u.Tag(i)).Get("json"), ",")
			if f := u.Field(i); f.Embedded() && name == "" {
				lines = append(lines, fieldsOf(path, f.Type())...)
			} else if f.Exported() && name != "-" {
				if name = cmp.Or(name, f.Name()); strings.Contains(options, "omit") {
					name += "?"
				}
				lines = append(lines, fieldsOf(path+"."+name, f.Type())...)
			}
		}
		return lines
	case *types.Basic:
		if u.Info()&types.IsNumeric != 0 {
			return []string{path + " number"}
		}
	}
	return []string{fmt.Sprint(path, " ", of.Underlying())}
}

// gainedChoices reports whether a recorded line is now there with more choices in its list a|b|c.
func gainedChoices(recorded string, current []string) bool {
	kept := func(old, now string) bool {
		choices := strings.Split(now, "|")
		return !slices.ContainsFunc(strings.Split(old, "|"), func(choice string) bool { return !slices.Contains(choices, choice) })
	}
	return slices.ContainsFunc(current, func(line string) bool { return slices.EqualFunc(strings.Fields(recorded), strings.Fields(line), kept) })
}

func onlyGrows(t *testing.T, name string, current []string) {
	slices.Sort(current)
	recorded := readRecord(t, name)
	for line := range strings.Lines(recorded) {
		if _, found := slices.BinarySearch(current, strings.TrimSpace(line)); !found && !gainedChoices(line, current) {
			t.Errorf("scripts that were written against a release rely on: %s", line)
		}
	}
	if !t.Failed() {
		renewRecord(t, name, recorded, strings.Join(slices.Compact(current), "\n")+"\n")
	}
}
