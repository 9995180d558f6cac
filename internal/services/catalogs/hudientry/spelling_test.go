package hudientry

import (
	"slices"
	"strings"
	"testing"

	javaprops "github.com/magiconair/properties"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFoldersGiveTheColumnsValues(t *testing.T) {
	const (
		hive    = "hoodie.datasource.write.hive_style_partitioning=true\n"
		escaped = "hoodie.datasource.write.partitionpath.urlencode=true\n"
	)
	columns, err := schema.ParseSQL("a STRING, b STRING, day DATE, ts BIGINT")
	check(t, err)
	for _, c := range []struct {
		properties, keys, folder string
		want                     []string
	}{
		{hive + escaped, "a,b", "a=x%2Fb%3D1/b=50%25 é+", []string{"x/b=1", "50% é+"}},
		{hive + escaped, "a,day", "a=%252F/day=" + nullValue, []string{"%2F", nullValue}},
		{hive, "a,b", "a=x/y=z/b=%2F", []string{"x/y=z", "%2F"}},
		{hive, "a", "a=", []string{nullValue}},
		{hive, "a,b", "a=x/c=y", nil},
		{escaped, "a,b", "a%3Db/100%", []string{"a=b", "100%"}},
		{"", "a", "a=b", []string{"a=b"}},
		{"", "a", "americas/brazil/sao_paulo", []string{"americas/brazil/sao_paulo"}},
		{"", "day", "2024/01/15", []string{"2024-01-15"}},
		{"", "a,b", "x/y/z", nil},
		{"hoodie.table.keygenerator.type=TIMESTAMP", "ts", "2024/01/15/08", []string{"2024-01-15-08"}},
		{hive + "hoodie.table.keygenerator.type=CUSTOM", "a:SIMPLE,ts:TIMESTAMP", "a=x/y/ts=2024/01", []string{"x/y", "2024-01"}},
	} {
		style, err := newFolderStyle(javaprops.MustLoadString(c.properties), strings.Split(c.keys, ","), columns)
		check(t, err)
		if got, err := style.values(c.folder); !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%s gives %q, %v, want %q", c.folder, got, err, c.want)
		}
		if last := style.keys[len(style.keys)-1]; last.Name == "ts" && last.Type.Kind != schema.String {
			t.Errorf("a formatted time is %s", last.Type)
		}
	}
}

func TestLocationsOfOtherTools(t *testing.T) {
	for location, want := range map[string]string{
		"s3a://lake/t/": "s3://lake/t", "file:/data/t": "file:///data/t", "/data/t": "file:///data/t", "hdfs://n/t": "hdfs://n/t",
	} {
		if got := glueapi.Canonical(location); got != want {
			t.Errorf("%s is taken as %s, want %s", location, got, want)
		}
	}
}

func TestHudisBigintForATimestampStays(t *testing.T) {
	s, err := schema.ParseSQL("Old TIMESTAMP, new TIMESTAMP")
	check(t, err)
	got := columnsOf(s.Fields(), []glueapi.Column{{Name: "old", Type: "bigint"}})
	if got[0].Type != "bigint" || got[1].Type != "timestamp" {
		t.Errorf("got %s and %s", got[0].Type, got[1].Type)
	}
}

func TestColumnsPastGluesLimitsAreRefused(t *testing.T) {
	text := schema.Type{Kind: schema.String}
	wide := make([]schema.Field, 600)
	for i := range wide {
		wide[i] = schema.Field{Name: strings.Repeat("f", i+1), Type: text}
	}
	for want, fields := range map[string][]schema.Field{
		"Glue allows 255":     {{Name: strings.Repeat("n", 256), Type: text}},
		"Glue allows 131072":  {{Name: "s", Type: schema.StructOf(wide...)}},
		"differ only in case": {{Name: "a", Type: text}, {Name: "A", Type: text}},
		"only ASCII letters":  {{Name: "s", Type: schema.StructOf(schema.Field{Name: "a`b", Type: text})}},
	} {
		if err := checkColumns(fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
