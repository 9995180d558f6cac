package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/hamba/avro/v2/ocf"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// Root is what bucketlake keeps of a snapshot, in the header of its manifest list.
type Root struct {
	Coverage
	// Shards are in the order of their groups.
	Shards []Shard `json:"shards"`
}

const rootHeader = "bucketlake.root"

// Shard is a run of file groups that share their manifests, so that a commit rewrites few of those.
type Shard struct {
	// First is the shard's least group.
	First GroupID `json:"first"`
	// Groups is the shard's own file.
	Groups    Object     `json:"groups"`
	Manifests []Manifest `json:"manifests"`
}

// Object is a file of the view that is read whole.
type Object struct {
	// Path is relative to the table.
	Path     string `json:"path"`
	Checksum uint32 `json:"crc"`
}

// ObjectOf describes a file with the given content.
func ObjectOf(path string, data []byte) Object { return Object{path, crc32.ChecksumIEEE(data)} }

// Read returns the file's content, once it has checked it.
func (o Object) Read(ctx context.Context, store storage.Store) ([]byte, error) {
	data, _, err := store.Get(ctx, o.Path)
	if err == nil && ObjectOf(o.Path, data) != o {
		return nil, fault.Damaged(store.URL()+"/"+o.Path, "it fails its checksum")
	}
	return data, err
}

// ReadRoot reads the snapshot's manifest list.
func (s Snapshot) ReadRoot(ctx context.Context, store storage.Store) (*Root, error) {
	sum, _ := strconv.ParseUint(s.Summary[ListChecksumEntry], 10, 32)
	data, err := Object{s.List(), uint32(sum)}.Read(ctx, store)
	if err != nil {
		return nil, err
	}
	root := new(Root)
	list, err := ocf.NewDecoder(bytes.NewReader(data))
	if err == nil {
		err = json.Unmarshal(list.Metadata()[rootHeader], root)
	}
	if err != nil {
		return nil, fault.Damaged(store.URL()+"/"+s.List(), "%w", err)
	}
	return root, nil
}

// Summary returns the entries of the snapshot's summary. list is its manifest list.
func (r *Root) Summary(list Object) map[string]string {
	var files, rows [2]int64
	var size int64
	for _, shard := range r.Shards {
		for _, m := range shard.Manifests {
			files[m.Content] += m.Added.Files + m.Existing.Files
			rows[m.Content] += m.Added.Rows + m.Existing.Rows
			size += m.FileBytes
		}
	}
	// Were it "append", an incremental reader would take a rewritten file for new rows.
	summary := map[string]string{"operation": "overwrite", CommitEntry: r.Commit()}
	for name, n := range map[string]int64{
		"total-data-files": files[Data], "total-records": rows[Data], "total-delete-files": files[Deletes], "total-position-deletes": rows[Deletes],
		"total-equality-deletes": 0, "total-files-size": size, ListChecksumEntry: int64(list.Checksum),
	} {
		summary[name] = strconv.FormatInt(n, 10)
	}
	if len(r.Pending) > 0 {
		summary[PendingEntry] = strings.Join(r.Pending, " ")
	}
	return summary
}
