package hudientry

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/hivesql"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
)

// Script is SQL for one engine.
type Script struct{ Notes, Statements []string }

// Spark returns the SQL by which Spark defines a table under a checked name.
func Spark(ctx context.Context, tbl *hoodie.Table, name glueapi.Name) (Script, error) {
	src, views, err := readViews(ctx, tbl, name)
	if err != nil {
		return Script{}, err
	}
	return src.sparkScript(views), nil
}

// Hive returns the same for Hive, or for Athena.
func Hive(ctx context.Context, tbl *hoodie.Table, name glueapi.Name, athena bool) (Script, error) {
	src, views, err := readViews(ctx, tbl, name)
	if err != nil {
		return Script{}, err
	}
	partitions, err := src.allPartitions(ctx)
	return src.hiveScript(views, partitions, athena), err
}

func readViews(ctx context.Context, tbl *hoodie.Table, name glueapi.Name) (*source, []view, error) {
	views, err := viewsOf(tbl, name)
	if err != nil {
		return nil, nil, err
	}
	src, err := readSource(ctx, tbl)
	return src, views, err
}

func (s *source) sparkScript(views []view) Script {
	script := Script{
		Notes: []string{
			"Keep the provider as org.apache.hudi. With USING hudi, Hudi 0.15 and 1.0 rewrite",
			"hoodie.properties without the index, and bucketlake can no longer write the table.",
			"The columns are fixed here: after a schema change, DROP TABLE, which keeps the files, and run this again.",
		},
		Statements: []string{createDatabase(views[0])},
	}
	for _, v := range views {
		options := "path " + hivesql.Literal(s.location)
		if v.readOptimized {
			options += ", 'hoodie.datasource.query.type' 'read_optimized'"
		}
		create := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s\nUSING org.apache.hudi\nOPTIONS (%s)", v.Quoted("`"), options)
		script.Statements = append(script.Statements, create)
	}
	return script
}

func (s *source) hiveScript(views []view, partitions []partition, athena bool) Script {
	script := Script{
		Notes: []string{
			"Hive needs the hudi-hadoop-mr-bundle jar. Run it again to add new partitions.",
			"With Hudi 1.1, a query on Tez needs hoodie.file.group.reader.enabled=false.",
		},
		Statements: []string{createDatabase(views[0])},
	}
	if athena {
		script.Notes = []string{fmt.Sprintf(
			"Not run in Athena, which takes one statement at a time. With %s, none is needed and loads add new partitions.", fault.Option("glue.Catalog.Register"))}
	}
	// Hive refuses its name for null in ADD PARTITION. It adds such a partition only in MSCK REPAIR.
	named := slices.DeleteFunc(slices.Clone(partitions), func(p partition) bool { return !athena && slices.Contains(p.values, nullValue) })
	for _, v := range views {
		script.Statements = append(script.Statements, s.createExternal(v))
		for batch := range slices.Chunk(named, glueapi.WriteBatch) {
			script.Statements = append(script.Statements, s.addPartitions(v, batch))
		}
		if len(named) < len(partitions) && s.hive {
			script.Statements = append(script.Statements, "MSCK REPAIR TABLE "+v.Quoted("`"))
		}
	}
	if len(named) < len(partitions) && !s.hive {
		script.Notes = append(script.Notes, "Partitions with a null value are left out, as Hive cannot add them by name.")
	}
	return script
}

func createDatabase(v view) string { return "CREATE DATABASE IF NOT EXISTS `" + v.Database + "`" }

func (s *source) createExternal(v view) string {
	entry := s.define(v, glueapi.Table{})
	delete(entry.Parameters, "EXTERNAL")
	text := "CREATE EXTERNAL TABLE IF NOT EXISTS " + v.Quoted("`") + " " + hivesql.ColumnList(s.columns)
	if len(s.keys) > 0 {
		text += "\nPARTITIONED BY " + hivesql.ColumnList(s.keys)
	}
	return text + fmt.Sprintf("\nROW FORMAT SERDE %s\nWITH SERDEPROPERTIES %s\n"+
		"STORED AS INPUTFORMAT %s\nOUTPUTFORMAT %s\nLOCATION %s\nTBLPROPERTIES %s",
		hivesql.Literal(parquetSerde), hivesql.PropertyList(entry.StorageDescriptor.SerdeInfo.Parameters),
		hivesql.Literal(v.input), hivesql.Literal(parquetOutput), hivesql.Literal(s.location), hivesql.PropertyList(entry.Parameters))
}

func (s *source) addPartitions(v view, partitions []partition) string {
	lines := []string{"ALTER TABLE " + v.Quoted("`") + " ADD IF NOT EXISTS"}
	for _, p := range partitions {
		pairs := make([]string, len(p.values))
		for i, value := range p.values {
			pairs[i] = "`" + strings.ToLower(s.keys[i].Name) + "` = " + hivesql.Literal(value)
		}
		lines = append(lines, "PARTITION ("+strings.Join(pairs, ", ")+") LOCATION "+hivesql.Literal(p.location))
	}
	return strings.Join(lines, "\n  ")
}
