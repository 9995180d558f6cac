package glueapi

import "encoding/json"

// Table is an entry. It has every field that an update replaces, so that what others have set survives one.
type Table struct {
	Name              string
	Description       string            `json:",omitzero"`
	Owner             string            `json:",omitzero"`
	Retention         int               `json:",omitzero"`
	TableType         string            `json:",omitzero"`
	LastAccessTime    json.RawMessage   `json:",omitzero"`
	LastAnalyzedTime  json.RawMessage   `json:",omitzero"`
	Parameters        map[string]string `json:",omitzero"`
	PartitionKeys     []Column          `json:",omitzero"`
	StorageDescriptor Storage
	// Version is set in an entry that was read, and is the condition of its update.
	Version string `json:"VersionId,omitzero"`
}

// Storage says where the files of an entry or a partition are, and how to read them.
type Storage struct {
	Columns      []Column `json:",omitzero"`
	Location     string   `json:",omitzero"`
	InputFormat  string   `json:",omitzero"`
	OutputFormat string   `json:",omitzero"`
	SerdeInfo    Serde    `json:",omitzero"`
	// NumberOfBuckets counts Hive's buckets. Trino 434 fails on an entry or a partition that lacks it.
	NumberOfBuckets *int              `json:",omitzero"`
	Compressed      bool              `json:",omitzero"`
	Parameters      map[string]string `json:",omitzero"`

	AdditionalLocations, BucketColumns, SortColumns     json.RawMessage `json:",omitzero"`
	SchemaReference, SkewedInfo, StoredAsSubDirectories json.RawMessage `json:",omitzero"`
}

// Serde names the class that reads rows, with its settings.
type Serde struct {
	Name                 string            `json:",omitzero"`
	SerializationLibrary string            `json:",omitzero"`
	Parameters           map[string]string `json:",omitzero"`
}

// Column is a column or a partition key.
type Column struct {
	Name       string
	Type       string            `json:",omitzero"`
	Comment    string            `json:",omitzero"`
	Parameters map[string]string `json:",omitzero"`
}

// Key identifies a partition by its values.
type Key struct{ Values []string }

// Partition is one of an entry's.
type Partition struct {
	Values            []string
	StorageDescriptor Storage
	Parameters        map[string]string `json:",omitzero"`
}

// Failure is why one partition of a batch was left as it was.
type Failure struct {
	Values        []string
	Code, Message string
}
