// Package glue registers a table in the AWS Glue Data Catalog, and writes its entries as SQL for other catalogs.
//
// [Catalog.Register] creates the entries, and stores a [Registration] in the table. From then on every writer
// of the table keeps them current. [Catalog.Sync] checks a registered table against Glue in full and mends
// the entries, and [Catalog.Forget] removes the registration. [DDL] needs no AWS account.
//
// A copy-on-write table has an entry for Hudi under its name, and one for its Iceberg view under NAME_iceberg.
// A merge-on-read table has only the entry for Iceberg, under its name, because Trino would return stale
// rows from Hudi's. [Options.HudiEntries] chooses otherwise.
package glue
