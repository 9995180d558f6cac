package filegroup

import (
	"encoding/json"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
)

const footerKey, avroSchemaKey = "bucketlake", "parquet.avro.schema"

// footerNote is what a base file's footer says beyond Hudi's format. Only files
// that bucketlake wrote have it, and they are sorted, with each key once.
type footerNote struct {
	// LastKeys has the sort key of the last row of each row group.
	LastKeys [][]byte `json:"last_keys"`
	// Tombstones is a Parquet file within this one, after the last row group.
	Tombstones byteRange `json:"tombstones,omitzero"`
	// SchemaChecksum is the CRC-32 of the schema in a log's header, if the footer does not repeat that.
	SchemaChecksum uint32 `json:"schema_crc,omitzero"`
}

type byteRange struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
}

func (r byteRange) within(size int64) bool {
	return r.Offset >= 0 && r.Length >= 0 && r.Length <= size-r.Offset
}

// readNote returns nil for a file that another tool wrote, even if that tool copied the note.
func readNote(file *parquet.File) (*footerNote, error) {
	text := file.Metadata(footerKey)
	if text == "" || !file.Native() {
		return nil, nil
	}
	note := new(footerNote)
	err := json.Unmarshal([]byte(text), note)
	if err != nil || len(note.LastKeys) != file.RowGroups() || !note.Tombstones.within(file.Size()) {
		return nil, fault.Damaged(file.Name(), "its footer's %s entry does not describe it", footerKey)
	}
	return note, nil
}

func (n *footerNote) writeTo(w *parquet.Writer) error {
	text, err := json.Marshal(n)
	w.SetMetadata(footerKey, string(text))
	return err
}

// LastKeys returns the sort key of each row group's last row, or nil for a file that is not known to be sorted.
func LastKeys(file *parquet.File) ([][]byte, error) {
	note, err := readNote(file)
	if note == nil {
		return nil, err
	}
	return note.LastKeys, nil
}
