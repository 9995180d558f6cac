package avrometa

import (
	"cmp"
	"encoding/json"
)

var commitSchema = record("HoodieCommitMetadata",
	field("partitionToWriteStats", mapOf(arrayOf(record("HoodieWriteStat",
		field("fileId", javaString),
		field("path", javaString),
		field("prevCommit", javaString),
		field("numWrites", `"long"`),
		field("numDeletes", `"long"`),
		field("numUpdateWrites", `"long"`),
		field("totalWriteBytes", `"long"`),
		field("partitionPath", javaString),
		field("numInserts", `"long"`),
		field("fileSizeInBytes", `"long"`),
	)))),
	field("extraMetadata", mapOf(javaString)),
	field("operationType", javaString),
)

// replaceSchema must follow commitSchema, which defines HoodieWriteStat.
var replaceSchema = record("HoodieReplaceCommitMetadata",
	field("partitionToWriteStats", mapOf(arrayOf(`"HoodieWriteStat"`))),
	field("extraMetadata", mapOf(javaString)),
	field("operationType", javaString),
	field("partitionToReplaceFileIds", mapOf(arrayOf(javaString))),
)

// commitRecord is the metadata of a commit or a replacecommit: JSON on the active
// timeline, and Avro in the archive.
type commitRecord struct {
	Operation string                 `avro:"operationType" json:"operationType" optional:"true"`
	Written   map[string][]writeStat `avro:"partitionToWriteStats" json:"partitionToWriteStats"`
	Replaced  map[string][]string    `avro:"partitionToReplaceFileIds" json:"partitionToReplaceFileIds,omitzero" optional:"true"`
	Extra     map[string]string      `avro:"extraMetadata" json:"extraMetadata"`
}

type writeStat struct {
	Partition    string `avro:"partitionPath" json:"partitionPath"`
	FileID       string `avro:"fileId" json:"fileId"`
	Path         string `avro:"path" json:"path"`
	Previous     string `avro:"prevCommit" json:"prevCommit"`
	Rows         int64  `avro:"numWrites" json:"numWrites"`
	Inserted     int64  `avro:"numInserts" json:"numInserts"`
	Updated      int64  `avro:"numUpdateWrites" json:"numUpdateWrites"`
	Deleted      int64  `avro:"numDeletes" json:"numDeletes"`
	BytesWritten int64  `avro:"totalWriteBytes" json:"totalWriteBytes"`
	Size         int64  `avro:"fileSizeInBytes" json:"fileSizeInBytes"`
}

// parseCommit takes an empty file for a commit that wrote nothing, as Hudi does.
func parseCommit(content []byte) (*commitRecord, error) {
	c := new(commitRecord)
	if len(content) > 0 {
		if err := json.Unmarshal(content, c); err != nil {
			return nil, err
		}
	}
	c.Operation = cmp.Or(c.Operation, "UNKNOWN") // Hudi parses it as an enum
	return c, nil
}
