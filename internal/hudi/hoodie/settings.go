package hoodie

import (
	"cmp"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/table"
)

func completeSettings(s table.Settings) (table.Settings, error) {
	s.Compression = cmp.Or(s.Compression, table.Snappy)
	s.KeepHistory = cmp.Or(s.KeepHistory, 24*time.Hour)
	s.KeepDeletes = cmp.Or(s.KeepDeletes, 7*24*time.Hour)
	s.CompactAfter = cmp.Or(s.CompactAfter, time.Hour)
	s.Iceberg = cmp.Or(s.Iceberg, table.Off)
	switch {
	case s.Compression != table.Snappy && s.Compression != table.Zstd && s.Compression != table.Gzip:
		return s, fault.BadInput("the compression is %q, and must be snappy, zstd or gzip", s.Compression)
	case s.KeepHistory < table.KeepNothing:
		return s, fault.BadInput("history cannot be kept for %s", s.KeepHistory)
	case s.KeepDeletes < table.KeepNothing:
		return s, fault.BadInput("deletes cannot be kept for %s", s.KeepDeletes)
	case s.CompactAfter < table.KeepNothing:
		return s, fault.BadInput("logs cannot be compacted after %s", s.CompactAfter)
	case s.Iceberg != table.On && s.Iceberg != table.Off:
		return s, fault.BadInput("the Iceberg view is set to %q, and must be on or off", s.Iceberg)
	}
	return s, nil
}
