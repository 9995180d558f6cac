package iceberg

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Content is the kind of files that a manifest names.
type Content int32

// Iceberg numbers the files in a manifest as it does the manifests.
const (
	Data Content = iota
	Deletes
)

// EntryStatus is what a manifest's snapshot did with a file.
type EntryStatus int32

// The statuses.
const (
	Existing EntryStatus = iota
	Added
	Removed
)

// Entry is one line of a manifest.
type Entry struct {
	Status EntryStatus
	File
	// Of is the file itself, or the data file whose rows it deletes.
	Of *DataFile
}

// Content returns the kind of the entry's file.
func (e Entry) Content() Content {
	if e.Path == e.Of.Path {
		return Data
	}
	return Deletes
}

// Manifest is one line of a manifest list.
type Manifest struct {
	Object
	Bytes   int64   `json:"bytes"`
	Spec    int     `json:"spec"`
	Content Content `json:"content"`
	// Sequence and Snapshot are those of the snapshot that added it, and LeastSequence that of its oldest file.
	Sequence      int64 `json:"sequence"`
	Snapshot      int64 `json:"snapshot"`
	LeastSequence int64 `json:"least_sequence"`
	Added         Count `json:"added,omitzero"`
	Existing      Count `json:"existing,omitzero"`
	Removed       Count `json:"removed,omitzero"`
	// FileBytes sums the sizes of the files that are not removed.
	FileBytes  int64   `json:"file_bytes"`
	Partitions []Range `json:"partitions,omitzero"`
}

// Count sums up a manifest's entries of one status.
type Count struct {
	Files int64 `json:"files"`
	Rows  int64 `json:"rows"`
}

// Range has the values of one partition field in a manifest, in Iceberg's binary form.
type Range struct {
	AnyNull bool   `json:"any_null,omitzero"`
	Lower   []byte `json:"lower,omitzero"`
	Upper   []byte `json:"upper,omitzero"`
}

// Partitioning is a spec, with the type of each field's values.
type Partitioning struct {
	Spec
	Types []schema.Type
}

// Draft is a snapshot whose manifests are being written.
type Draft struct {
	// TableURL starts each file's path.
	TableURL string
	Schema   Schema
	// Sequence, ID and ParentID are as in [Snapshot].
	Sequence, ID, ParentID int64
}

// EncodeManifest returns the content of a manifest that is to be stored at path, and its line in the list.
func (d Draft) EncodeManifest(path string, p Partitioning, content Content, entries []Entry) ([]byte, Manifest, error) {
	schemaJSON, schemaErr := json.Marshal(d.Schema)
	specJSON, specErr := json.Marshal(p.Fields)
	header := map[string][]byte{
		"schema": schemaJSON, "schema-id": []byte(strconv.Itoa(d.Schema.ID)),
		"partition-spec": specJSON, "partition-spec-id": []byte(strconv.Itoa(p.ID)),
		"format-version": []byte("2"), "content": []byte([]string{Data: "data", Deletes: "deletes"}[content]),
	}
	data, err := encodeAvro(entrySchema(p), header, entries, func(w recordWriter, e Entry) { d.writeEntry(w, p, content, e) })
	m := Manifest{
		Object: ObjectOf(path, data), Bytes: int64(len(data)), Spec: p.ID, Content: content,
		Sequence: d.Sequence, Snapshot: d.ID, LeastSequence: d.Sequence, Partitions: ranges(p, entries),
	}
	for _, e := range entries {
		count := []*Count{Existing: &m.Existing, Added: &m.Added, Removed: &m.Removed}[e.Status]
		count.Files++
		count.Rows += e.Rows
		if e.Status != Removed {
			m.LeastSequence = min(m.LeastSequence, e.Sequence)
			m.FileBytes += e.Bytes
		}
	}
	return data, m, errors.Join(schemaErr, specErr, err)
}

func ranges(p Partitioning, entries []Entry) []Range {
	all := make([]Range, len(p.Types))
	for i, t := range p.Types {
		var values [][]byte
		for _, e := range entries {
			if value := e.Of.Partition[i]; value != nil {
				values = append(values, value)
			}
		}
		all[i].AnyNull = len(values) < len(entries)
		if len(values) > 0 {
			all[i].Lower = binaryForm(t.Kind, slices.MinFunc(values, scalar.Comparer(t.Kind)))
			all[i].Upper = binaryForm(t.Kind, slices.MaxFunc(values, scalar.Comparer(t.Kind)))
		}
	}
	return all
}

func entrySchema(p Partitioning) string {
	partition := make([]string, len(p.Fields))
	for i, f := range p.Fields {
		partition[i] = optional(f.ID, f.Name, avroType(p.Types[i], f.ID))
	}
	return record("manifest_entry",
		required(0, "status", avroInt),
		optional(1, "snapshot_id", avroLong),
		optional(3, "sequence_number", avroLong),
		optional(4, "file_sequence_number", avroLong),
		required(2, "data_file", record("r2",
			required(134, "content", avroInt),
			required(100, "file_path", avroString),
			required(101, "file_format", avroString),
			required(102, "partition", record("r102", partition...)),
			required(103, "record_count", avroLong),
			required(104, "file_size_in_bytes", avroLong),
			optional(108, "column_sizes", byColumn(117, 118, avroLong)),
			optional(109, "value_counts", byColumn(119, 120, avroLong)),
			optional(110, "null_value_counts", byColumn(121, 122, avroLong)),
			optional(137, "nan_value_counts", byColumn(138, 139, avroLong)),
			optional(125, "lower_bounds", byColumn(126, 127, avroBytes)),
			optional(128, "upper_bounds", byColumn(129, 130, avroBytes)),
			optional(131, "key_metadata", avroBytes),
			optional(132, "split_offsets", arrayOf(133, avroLong)),
			optional(135, "equality_ids", arrayOf(136, avroInt)),
			optional(140, "sort_order_id", avroInt),
			optional(143, "referenced_data_file", avroString),
		)),
	)
}

// writeEntry follows [entrySchema].
func (d Draft) writeEntry(w recordWriter, p Partitioning, content Content, e Entry) {
	snapshot, metrics, referenced := e.Snapshot, e.Of.Metrics, []byte(nil)
	if content == Deletes {
		// Readers that do not know referenced_data_file tell by these bounds which file is meant.
		referenced = []byte(d.TableURL + "/" + e.Of.Path)
		metrics = []Metric{{ID: deletedPathID, Lower: referenced, Upper: referenced}}
	}
	if e.Status == Removed {
		snapshot = d.ID
	}
	if e.Status == Removed && content == Data { // a bound is a value, which may be one that a purge has erased
		metrics = nil
	}
	w.WriteInt(int32(e.Status))
	for _, n := range []int64{snapshot, e.Sequence, e.Sequence} {
		w.present(true)
		w.WriteLong(n)
	}
	w.WriteInt(int32(content))
	w.WriteString(d.TableURL + "/" + e.Path)
	w.WriteString("PARQUET")
	for i, t := range p.Types {
		w.optionalScalar(t.Kind, e.Of.Partition[i])
	}
	w.WriteLong(e.Rows)
	w.WriteLong(e.Bytes)
	writeMetrics(w, metrics, e.Rows)
	w.present(false) // key_metadata
	w.present(false) // split_offsets
	w.present(false) // equality_ids
	// If every file has a sort_order_id, ClickHouse skips the sort of ORDER BY, and fails to merge the files.
	w.present(false)
	w.optionalBytes(referenced)
}

func writeMetrics(w recordWriter, all []Metric, rows int64) {
	counts := func(metrics []Metric, count func(Metric) int64) {
		writeArray(w, metrics, func(m Metric) {
			w.WriteInt(m.ID)
			w.WriteLong(count(m))
		})
	}
	bounded := slices.DeleteFunc(slices.Clone(all), func(m Metric) bool { return m.Upper == nil })
	values := func(value func(Metric) []byte) {
		writeArray(w, bounded, func(m Metric) {
			w.WriteInt(m.ID)
			w.WriteBytes(value(m))
		})
	}
	counts(nil, nil) // column_sizes
	counts(all, func(Metric) int64 { return rows })
	counts(all, func(m Metric) int64 { return m.Nulls })
	counts(slices.DeleteFunc(slices.Clone(all), func(m Metric) bool { return !m.NoNaN }), func(Metric) int64 { return 0 })
	values(func(m Metric) []byte { return m.Lower })
	values(func(m Metric) []byte { return m.Upper })
}
