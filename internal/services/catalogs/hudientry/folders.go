package hudientry

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	javaprops "github.com/magiconair/properties"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// nullValue is a catalog's null, and Hudi's name for the folder of nulls.
const nullValue = "__HIVE_DEFAULT_PARTITION__"

type partition struct {
	values   []string
	location string
}

// identity tells partitions apart by their values, as Glue does.
func identity(values []string) string { return fmt.Sprintf("%q", values) }

// folderStyle is how a table names its folders.
type folderStyle struct {
	hive, escaped bool
	keys          []schema.Field
	// dated marks the keys whose folders may hold a formatted time, and not the
	// column's value. Those are strings.
	dated []bool
}

func newFolderStyle(p *javaprops.Properties, specs []string, columns *schema.Schema) (folderStyle, error) {
	s := folderStyle{
		hive:    p.GetBool("hoodie.datasource.write.hive_style_partitioning", false),
		escaped: p.GetBool("hoodie.datasource.write.partitionpath.urlencode", false),
	}
	generator := strings.ToLower(p.GetString("hoodie.table.keygenerator.class", "") + p.GetString("hoodie.table.keygenerator.type", ""))
	formats := strings.Contains(generator, "timestamp") || strings.Contains(generator, "custom")
	for _, spec := range specs {
		spec, kind, _ := strings.Cut(spec, ":") // as in region:SIMPLE, from the custom generator
		part, err := key.ParsePartition(spec)
		if err != nil {
			return s, err
		}
		field := schema.Field{Name: part.Name, Type: schema.Type{Kind: schema.String}}
		dated := formats && !strings.EqualFold(kind, "simple")
		if n := columns.Column(part.Name); n != nil && n.Type.Kind != schema.Timestamp && !dated {
			field.Type = n.Type
		}
		s.keys = append(s.keys, field)
		s.dated = append(s.dated, dated)
	}
	return s, nil
}

// values returns what a folder says of each key. Engines take a partition
// column from these and not from the files, so escapes are undone.
func (s folderStyle) values(folder string) ([]string, error) {
	values := s.split(folder)
	if len(values) != len(s.keys) {
		return nil, fault.Unsupported("the folder %q does not give one value for each of the %d partition columns", folder, len(s.keys))
	}
	for i, value := range values {
		if s.escaped {
			value = unescape(value)
		}
		if s.dated[i] || s.keys[i].Type.Kind == schema.Date { // 2024/01/15
			value = strings.ReplaceAll(value, "/", "-")
		}
		values[i] = cmp.Or(value, nullValue)
	}
	return values, nil
}

// split cuts a folder into the keys' parts. A value with an unescaped slash spans several
// levels. That can be recognised only if the folders have the keys' names, or there is one key.
func (s folderStyle) split(folder string) (parts []string) {
	rest, named := strings.CutPrefix(folder, s.keys[0].Name+"=")
	switch {
	case s.hive && named:
		for _, next := range s.keys[1:] {
			part, after, ok := strings.Cut(rest, "/"+next.Name+"=")
			if !ok {
				return nil
			}
			parts = append(parts, part)
			rest = after
		}
		return append(parts, rest)
	case len(s.keys) == 1:
		return []string{folder}
	default:
		return strings.Split(folder, "/")
	}
}

var escape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// unescape leaves a % that starts no escape as it is, as Hive does.
func unescape(text string) string {
	return escape.ReplaceAllStringFunc(text, func(code string) string {
		b, _ := strconv.ParseUint(code[1:], 16, 8)
		return string([]byte{byte(b)})
	})
}
