// Package iceberg has the stored form of a table's Iceberg view: a table of Iceberg's format version 2 in
// [Folder], whose manifests name the Hudi table's own base files. Package publish keeps it up to date.
//
// A [Version] is one metadata file. Each of its snapshots has a manifest list, whose header has a [Root]. That
// divides the table's file groups among shards, and names the [Group]s of each. The publisher reads only
// those, and writes Iceberg's manifests from them.
//
//  1. A version takes effect when its file is created, which is done only if it is absent. So versions have one
//     order. The hint follows, never goes back, and is moved before an older version is deleted.
//  2. No file changes once it is stored, but for the hint.
//  3. Every other file has in its name the number of the version that it was written for, and is used by an unbroken
//     run of versions from that one on. So a file that is numbered up to some version, and is
//     not in that version's snapshot, is in no later one, even if its publisher is still running.
package iceberg

// The view's folders, relative to the table. Some engines list the metadata folder for
// each query, so it has only the versions.
const (
	Folder         = ".hoodie/iceberg"
	MetadataFolder = Folder + "/metadata"
	ManifestFolder = Folder + "/manifests"
	DataFolder     = Folder + "/data"
)
