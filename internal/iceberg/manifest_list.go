package iceberg

import (
	"encoding/json"
	"strconv"
)

var listSchema = record("manifest_file",
	required(500, "manifest_path", avroString),
	required(501, "manifest_length", avroLong),
	required(502, "partition_spec_id", avroInt),
	required(517, "content", avroInt),
	required(515, "sequence_number", avroLong),
	required(516, "min_sequence_number", avroLong),
	required(503, "added_snapshot_id", avroLong),
	required(504, "added_files_count", avroInt),
	required(505, "existing_files_count", avroInt),
	required(506, "deleted_files_count", avroInt),
	required(512, "added_rows_count", avroLong),
	required(513, "existing_rows_count", avroLong),
	required(514, "deleted_rows_count", avroLong),
	optional(507, "partitions", arrayOf(508, record("r508",
		required(509, "contains_null", avroBoolean),
		optional(518, "contains_nan", avroBoolean),
		optional(510, "lower_bound", avroBytes),
		optional(511, "upper_bound", avroBytes),
	))),
	optional(519, "key_metadata", avroBytes),
)

// EncodeList returns the content of the snapshot's manifest list.
func (d Draft) EncodeList(root *Root) ([]byte, error) {
	rootJSON, err := json.Marshal(root)
	if err != nil {
		return nil, err
	}
	header := map[string][]byte{
		rootHeader: rootJSON, "format-version": []byte("2"), "parent-snapshot-id": []byte("null"),
		"snapshot-id": strconv.AppendInt(nil, d.ID, 10), "sequence-number": strconv.AppendInt(nil, d.Sequence, 10),
	}
	if d.ParentID != 0 {
		header["parent-snapshot-id"] = strconv.AppendInt(nil, d.ParentID, 10)
	}
	var manifests []Manifest
	for _, shard := range root.Shards {
		manifests = append(manifests, shard.Manifests...)
	}
	return encodeAvro(listSchema, header, manifests, d.writeManifest)
}

// writeManifest follows [listSchema]. Avro encodes an int as it does a long.
func (d Draft) writeManifest(w recordWriter, m Manifest) {
	w.WriteString(d.TableURL + "/" + m.Path)
	for _, n := range []int64{
		m.Bytes, int64(m.Spec), int64(m.Content), m.Sequence, m.LeastSequence, m.Snapshot,
		m.Added.Files, m.Existing.Files, m.Removed.Files, m.Added.Rows, m.Existing.Rows, m.Removed.Rows,
	} {
		w.WriteLong(n)
	}
	writeArray(w, m.Partitions, func(r Range) {
		w.WriteBool(r.AnyNull)
		w.present(true)
		w.WriteBool(false) // no partition field is a float
		w.optionalBytes(r.Lower)
		w.optionalBytes(r.Upper)
	})
	w.present(false) // key_metadata
}
