package table

import "time"

// Compression is the codec of the data files that are written.
type Compression string

// The codecs.
const (
	Snappy Compression = "snappy"
	Zstd   Compression = "zstd"
	Gzip   Compression = "gzip"
)

// Switch turns a feature on or off.
type Switch string

// The positions of a switch.
const (
	On  Switch = "on"
	Off Switch = "off"
)

// KeepNothing is a time to keep things for that means none, as zero means the default.
const KeepNothing time.Duration = -1

// Settings are stored in the table, and can be changed with a writer's Alter.
// A zero field means its default.
type Settings struct {
	// Compression is Snappy by default.
	Compression Compression
	// KeepHistory is how long a file stays after a commit replaced it, and so how
	// far back the table can be read and how long a read may take; a day by default.
	KeepHistory time.Duration
	// KeepDeletes is how long a delete is remembered with its ordering value, so
	// that an older row that comes late stays deleted; a week by default.
	KeepDeletes time.Duration
	// CompactAfter is how long a change to a merge-on-read table may stay in logs
	// before a writer compacts them; an hour by default. KeepNothing means at once.
	CompactAfter time.Duration
	// Iceberg is whether writers keep an Iceberg view of the table in .hoodie/iceberg. It is
	// On by default in a new table, and Off in one that is adopted or was made without the setting.
	Iceberg Switch
	// SingleWriter is for a store that has no conditional writes. It is then up
	// to the user to run one writer at a time.
	SingleWriter bool
}
