// Package catalogs keeps a table's entries in the AWS Glue Data Catalog and in an Iceberg REST catalog.
//
// A table stores where it is registered. [RegisterGlue] and [RegisterREST] create the entries and
// store that, and from then on the [Follower] of each writer keeps them current.
//
// An entry for Hudi names the table's folder, and needs only new partitions and columns; package
// hudientry has those. An entry for Iceberg names one version of the view, so it must follow each:
//
//  1. It never goes back. It is changed only on the condition that it is as it was read, and only to
//     a version that has a higher number in the same view, or that was current after the entry was read.
//  2. It is not left to go stale. It is removed when the view is turned off, and when the table is
//     forgotten or takes another name.
//  3. It is changed or removed only if it points into this table's view, so a copy of a table never
//     touches the entry of the original.
//  4. No catalog is asked to delete a file, or is given one that the view needs as its own to replace.
package catalogs
