package view_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
	"github.com/parquet-go/parquet-go"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
)

// judge returns the sorted rows of a snapshot, each as [row.String] spells it.
type judge func(t *testing.T, store storage.Store, m *metadata, s snapshot) []string

type metadata struct {
	number    int
	Location  string
	UUID      string `json:"table-uuid"`
	Snapshots []snapshot
	Specs     []struct {
		Fields []struct{ Name, Transform string }
	} `json:"partition-specs"`
}

type snapshot struct {
	ID      int64  `json:"snapshot-id"`
	List    string `json:"manifest-list"`
	Summary map[string]string
}

func (s snapshot) commit() string { return s.Summary["bucketlake.commit"] }

func (m *metadata) current() snapshot { return m.Snapshots[len(m.Snapshots)-1] }

const folder = ".hoodie/iceberg"

func versionFile(number int) string {
	return fmt.Sprintf("%s/metadata/v%d.metadata.json", folder, number)
}

// hinted returns the version that the hint names, or nil if there is no hint.
func hinted(t *testing.T, store storage.Store) *metadata {
	t.Helper()
	hint, _, err := store.Get(t.Context(), folder+"/metadata/version-hint.text")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	tabletest.Check(t, err)
	m := new(metadata)
	m.number, err = strconv.Atoi(string(hint))
	tabletest.Check(t, err)
	tabletest.Check(t, json.Unmarshal(tabletest.Get(t, store, versionFile(m.number)), m))
	return m
}

type manifestFile struct {
	Path     string `avro:"manifest_path"`
	Length   int64  `avro:"manifest_length"`
	Added    int    `avro:"added_files_count"`
	Existing int    `avro:"existing_files_count"`
	Deleted  int    `avro:"deleted_files_count"`
}

type manifestEntry struct {
	Status   int    `avro:"status"`
	Sequence *int64 `avro:"sequence_number"`
	File     struct {
		Content    int       `avro:"content"`
		Path       string    `avro:"file_path"`
		Rows       int64     `avro:"record_count"`
		Bytes      int64     `avro:"file_size_in_bytes"`
		Partition  partition `avro:"partition"`
		Lower      *[]bound  `avro:"lower_bounds"`
		Upper      *[]bound  `avro:"upper_bounds"`
		Referenced *string   `avro:"referenced_data_file"`
	} `avro:"data_file"`
}

// partition has the fields of whichever spec the manifest has.
type partition map[string]any

type bound struct {
	ID    int    `avro:"key"`
	Value []byte `avro:"value"`
}

const (
	deletedEntry = 2
	dataContent  = 0
)

// files reads a table by the absolute paths in its view.
type files struct {
	t     *testing.T
	store storage.Store
	m     *metadata
}

func (f files) get(url string) []byte {
	f.t.Helper()
	table, err := storage.Resolve(f.store.URL())
	tabletest.Check(f.t, err)
	name, ok := strings.CutPrefix(url, table+"/")
	if !ok {
		f.t.Fatalf("%s is not in %s", url, table)
	}
	return tabletest.Get(f.t, f.store, name)
}

func decodeAvro[T any](t *testing.T, data []byte) (records []T) {
	t.Helper()
	decoder, err := ocf.NewDecoder(bytes.NewReader(data), ocf.WithDecoderSchemaCache(new(avro.SchemaCache)))
	tabletest.Check(t, err)
	for decoder.HasNext() {
		var record T
		tabletest.Check(t, decoder.Decode(&record))
		records = append(records, record)
	}
	tabletest.Check(t, decoder.Error())
	return records
}

// entries returns the snapshot's live files.
func (f files) entries(s snapshot) (live []manifestEntry) {
	f.t.Helper()
	for _, manifest := range decodeAvro[manifestFile](f.t, f.get(s.List)) {
		data := f.get(manifest.Path)
		entries := decodeAvro[manifestEntry](f.t, data)
		if int64(len(data)) != manifest.Length || len(entries) != manifest.Added+manifest.Existing+manifest.Deleted {
			f.t.Fatalf("the list says %+v of a manifest with %d bytes and %d entries", manifest, len(data), len(entries))
		}
		live = append(live, slices.DeleteFunc(entries, func(e manifestEntry) bool { return e.Status == deletedEntry })...)
	}
	return live
}

// cells are a row's values by column name. A null has none.
type cells map[string]parquet.Value

func (f files) rows(e manifestEntry) (rows []cells, ids map[string]int) {
	f.t.Helper()
	data := f.get(e.File.Path)
	rows, ids = decodeParquet(f.t, data)
	if int64(len(data)) != e.File.Bytes || int64(len(rows)) != e.File.Rows {
		f.t.Fatalf("%s has %d bytes and %d rows, and its entry says %d and %d", e.File.Path, len(data), len(rows), e.File.Bytes, e.File.Rows)
	}
	return rows, ids
}

// decodeParquet also returns each column's field id.
func decodeParquet(t *testing.T, data []byte) (rows []cells, ids map[string]int) {
	t.Helper()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	tabletest.Check(t, err)
	columns := file.Root().Columns()
	ids = make(map[string]int)
	for _, c := range columns {
		ids[c.Name()] = c.ID()
	}
	for _, group := range file.RowGroups() {
		reader := group.Rows()
		for buffer := make([]parquet.Row, 1); ; {
			n, err := reader.ReadRows(buffer)
			if n == 1 {
				row := make(cells)
				for _, value := range buffer[0] {
					if !value.IsNull() {
						row[columns[value.Column()].Name()] = value.Clone()
					}
				}
				rows = append(rows, row)
			}
			if errors.Is(err, io.EOF) {
				break
			}
			tabletest.Check(t, err)
		}
		tabletest.Check(t, reader.Close())
	}
	return rows, ids
}

// readAsSpecified is a judge that follows Iceberg's specification with other libraries. It is stricter than
// an engine: a row outside its file's bounds or partition fails, and so does a position that is deleted twice.
func readAsSpecified(t *testing.T, store storage.Store, m *metadata, s snapshot) (texts []string) {
	t.Helper()
	f := files{t, store, m}
	entries := f.entries(s)
	deleted := 0
	for _, data := range entries {
		if data.File.Content != dataContent {
			continue
		}
		gone := f.deletedPositions(data, entries)
		deleted += len(gone)
		rows, ids := f.rows(data)
		for position, row := range rows {
			checkEntry(t, data, row, ids)
			if !gone[int64(position)] {
				texts = append(texts, row.String())
			}
		}
	}
	if got, want := s.Summary["total-records"]+" "+s.Summary["total-position-deletes"], fmt.Sprint(len(texts)+deleted, deleted); got != want {
		t.Fatalf("the summary counts %s records and deletes, want %s", got, want)
	}
	slices.Sort(texts)
	return texts
}

func (f files) deletedPositions(data manifestEntry, entries []manifestEntry) map[int64]bool {
	f.t.Helper()
	gone := make(map[int64]bool)
	for _, e := range entries {
		applies := e.File.Content != dataContent && *e.File.Referenced == data.File.Path && *e.Sequence >= *data.Sequence
		if !applies || fmt.Sprint(e.File.Partition) != fmt.Sprint(data.File.Partition) {
			continue
		}
		rows, _ := f.rows(e)
		for _, row := range rows {
			if position := row["pos"].Int64(); row["file_path"].String() != data.File.Path || gone[position] {
				f.t.Fatalf("%s deletes %v, which is in another file or deleted already", e.File.Path, row)
			}
			gone[row["pos"].Int64()] = true
		}
	}
	return gone
}

func checkEntry(t *testing.T, e manifestEntry, row cells, ids map[string]int) {
	t.Helper()
	if stated, ok := e.File.Partition["part"]; ok {
		if value, has := row["part"]; has != (stated != nil) || has && value.String() != stated {
			t.Fatalf("%s is in the partition %v, and has the row %s", e.File.Path, stated, row)
		}
	}
	boundOf := func(bounds *[]bound) int64 {
		i := slices.IndexFunc(*bounds, func(b bound) bool { return b.ID == ids["id"] })
		return int64(binary.LittleEndian.Uint64((*bounds)[i].Value))
	}
	if id := row["id"].Int64(); id < boundOf(e.File.Lower) || id > boundOf(e.File.Upper) {
		t.Fatalf("%s has the row %s outside its bounds", e.File.Path, row)
	}
}

func (c cells) String() string {
	var texts []string
	for _, name := range columnNames {
		if value, ok := c[name]; ok {
			texts = append(texts, value.String())
		} else {
			texts = append(texts, null)
		}
	}
	return strings.Join(texts, "|")
}

// valuesIn returns the values and the bounds in any of the view's files.
func valuesIn(t *testing.T, name string, data []byte) (values []string) {
	t.Helper()
	switch {
	case strings.HasSuffix(name, ".parquet"):
		rows, _ := decodeParquet(t, data)
		for _, row := range rows {
			values = append(values, strings.Split(row.String(), "|")...)
		}
	case strings.HasSuffix(name, "manifest.avro"):
		for _, e := range decodeAvro[manifestEntry](t, data) {
			for _, b := range slices.Concat(*e.File.Lower, *e.File.Upper) {
				values = append(values, string(b.Value))
			}
		}
	case strings.HasSuffix(name, ".gz"):
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		tabletest.Check(t, err)
		data, err = io.ReadAll(unzipped)
		tabletest.Check(t, err)
		for quoted := range strings.SplitSeq(string(data), `"`) {
			value, _ := base64.StdEncoding.DecodeString(quoted)
			values = append(values, string(value))
		}
	}
	return values
}
