package input

import (
	"path/filepath"
	"strings"

	"github.com/bucketlake/bucketlake/internal/fault"
)

type format uint8

const (
	formatByExtension format = iota
	formatCSV
	formatTSV
	formatJSONL
	formatParquet
)

const formatChoices = "csv, tsv, jsonl or parquet"

// formats is keyed by name, which is also the extension.
var formats = map[string]format{
	"csv": formatCSV, "tsv": formatTSV, "jsonl": formatJSONL, "ndjson": formatJSONL, "parquet": formatParquet,
}

func parseFormat(name string) (format, error) {
	f, ok := formats[strings.ToLower(name)]
	if !ok && name != "" {
		return f, fault.Unsupported("the input format %q is not supported: use %s", name, formatChoices)
	}
	return f, nil
}

// of returns the format of the named file.
func (f format) of(name string) (format, error) {
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))
	switch {
	case extension == "gz" || extension == "zst":
		return f, fault.Unsupported("%s is compressed: decompress it first, or pipe it in", name)
	case f != formatByExtension:
		return f, nil
	case formats[extension] == formatByExtension:
		return f, fault.BadInput("cannot tell the format of %s: give --format %s", name, formatChoices)
	}
	return formats[extension], nil
}

func (f format) delimiter() byte {
	if f == formatTSV {
		return '\t'
	}
	return ','
}
