package key

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

const (
	defaultPartition = "__HIVE_DEFAULT_PARTITION__"
	// maxFolderLen is what file systems allow. It holds on S3 too, so that a
	// table can be copied anywhere.
	maxFolderLen = 255
)

// PartitionColumns finds the named columns, and refuses types that make no folder.
func PartitionColumns(s *schema.Schema, names []string) ([]*schema.Node, error) {
	columns := make([]*schema.Node, len(names))
	for i, name := range names {
		n, err := s.Find(name)
		if err != nil {
			return nil, fault.BadInput("partition: %w", err)
		}
		switch k := n.Type.Kind; {
		case k == schema.Timestamp:
			return nil, fault.BadInput("partition: column %s is a TIMESTAMP; partition by its hour, day, month or year, as in '%s_day=day(%s)'", name, name, name)
		case k.Nested() || k == schema.Float || k == schema.Double || k == schema.Bytes:
			return nil, fault.BadInput("partition: column %s is %s, which cannot name a folder", name, n.Type)
		}
		columns[i] = n
	}
	return columns, nil
}

// Folder returns the Hive-style folder name for a value of a partition column.
// Null, which is nil here, and the empty string share one folder.
func Folder(n *schema.Node, value []byte) (string, error) {
	if len(value) == 0 {
		return n.Name + "=" + defaultPartition, nil
	}
	folder := []byte(n.Name + "=")
	text := AppendText(nil, n.Type, value)
	for _, b := range text {
		if b < 0x20 || b == 0x7F || strings.IndexByte(`"#%'*/:=?\{[]^`, b) >= 0 {
			folder = fmt.Appendf(folder, "%%%02X", b)
		} else {
			folder = append(folder, b)
		}
	}
	if len(folder) > maxFolderLen {
		return "", fmt.Errorf("the partition value %s makes a folder name of %d bytes, and the limit is %d", scalar.Quote(text), len(folder), maxFolderLen)
	}
	return string(folder), nil
}

// FolderText returns the text that a Folder was made from, or nil for the one
// that several values share.
func FolderText(folder string) []byte {
	_, escaped, _ := strings.Cut(folder, "=")
	text, err := url.PathUnescape(escaped)
	if err != nil || text == defaultPartition {
		return nil
	}
	return []byte(text)
}
