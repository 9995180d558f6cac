package glueapi

import (
	"context"
	"fmt"
	"slices"
)

// The most partitions that Glue takes in one request.
const (
	GetBatch    = 1000
	WriteBatch  = 100
	DeleteBatch = 25
)

// request has the fields of all calls.
type request struct {
	DatabaseName, Name, TableName, NextToken string `json:",omitzero"`

	DatabaseInput      struct{ Name string } `json:",omitzero"`
	TableInput         *Table                `json:",omitzero"`
	Version            string                `json:"VersionId,omitzero"`
	SkipArchive        bool                  `json:",omitzero"`
	PartitionInputList []Partition           `json:",omitzero"`
	PartitionsToGet    []Key                 `json:",omitzero"`
	PartitionsToDelete []Key                 `json:",omitzero"`
	Entries            []partitionUpdate     `json:",omitzero"`
}

type partitionUpdate struct {
	PartitionValueList []string
	PartitionInput     Partition
}

// Database returns the account that owns a database. If there is none, the error has the code [NotFound].
func (c *Client) Database(ctx context.Context, name string) (account string, _ error) {
	reply, err := call[struct{ Database struct{ CatalogID string } }](ctx, c, "GetDatabase", request{Name: name})
	return reply.Database.CatalogID, err
}

// EnsureDatabase creates a database if it is absent, and reports whether it did, or in a dry run would.
func (c *Client) EnsureDatabase(ctx context.Context, name string, dryRun bool) (created bool, err error) {
	if _, err = c.Database(ctx, name); Is(err, NotFound) {
		if dryRun {
			return true, nil
		}
		_, err = call[struct{}](ctx, c, "CreateDatabase", request{DatabaseInput: struct{ Name string }{name}})
		created = err == nil
	}
	if err != nil && !Is(err, AlreadyExists) {
		return false, fmt.Errorf("create the database %s: %w", name, err)
	}
	return created, nil
}

// Table returns an entry, or nil if there is none.
func (c *Client) Table(ctx context.Context, name Name) (*Table, error) {
	reply, err := call[struct{ Table *Table }](ctx, c, "GetTable", request{DatabaseName: name.Database, Name: name.Table})
	if Is(err, NotFound) {
		return nil, nil
	}
	return reply.Table, failed("read", name, err)
}

// CreateTable makes an entry.
func (c *Client) CreateTable(ctx context.Context, name Name, entry Table) error {
	entry.Name = name.Table
	entry.Version = ""
	_, err := call[struct{}](ctx, c, "CreateTable", request{DatabaseName: name.Database, TableInput: &entry})
	return failed("create", name, err)
}

// UpdateTable replaces an entry if it is still at entry.Version. Otherwise the error has the code
// [Overtaken]. Glue limits how many old versions an entry may have, so archive should seldom be set.
func (c *Client) UpdateTable(ctx context.Context, name Name, entry Table, archive bool) error {
	in := request{DatabaseName: name.Database, TableInput: &entry, Version: entry.Version, SkipArchive: !archive}
	entry.Name = name.Table
	entry.Version = ""
	_, err := call[struct{}](ctx, c, "UpdateTable", in)
	return failed("update", name, err)
}

// DeleteTable removes an entry, if there is one. Glue deletes no files.
func (c *Client) DeleteTable(ctx context.Context, name Name) error {
	_, err := call[struct{}](ctx, c, "DeleteTable", request{DatabaseName: name.Database, Name: name.Table})
	if Is(err, NotFound) {
		return nil
	}
	return failed("delete", name, err)
}

func failed(verb string, name Name, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", verb, name, err)
}

// Partitions returns the page of an entry's partitions that a token names, and the next token or "".
func (c *Client) Partitions(ctx context.Context, name Name, token string) (_ []Partition, next string, _ error) {
	reply, err := call[struct {
		Partitions []Partition
		NextToken  string
	}](ctx, c, "GetPartitions", request{DatabaseName: name.Database, TableName: name.Table, NextToken: token})
	return reply.Partitions, reply.NextToken, err
}

// FindPartitions returns those of the partitions that exist, and the keys that Glue did not get to.
func (c *Client) FindPartitions(ctx context.Context, name Name, keys []Key) (_ []Partition, left []Key, _ error) {
	reply, err := call[struct {
		Partitions      []Partition
		UnprocessedKeys []Key
	}](ctx, c, "BatchGetPartition", request{DatabaseName: name.Database, TableName: name.Table, PartitionsToGet: keys})
	return reply.Partitions, reply.UnprocessedKeys, err
}

// AddPartitions creates partitions.
func (c *Client) AddPartitions(ctx context.Context, name Name, partitions []Partition) ([]Failure, error) {
	return c.changePartitions(ctx, name, "BatchCreatePartition", request{PartitionInputList: partitions})
}

// UpdatePartitions replaces the partitions that have the same values.
func (c *Client) UpdatePartitions(ctx context.Context, name Name, partitions []Partition) ([]Failure, error) {
	var in request
	for _, p := range partitions {
		in.Entries = append(in.Entries, partitionUpdate{p.Values, p})
	}
	return c.changePartitions(ctx, name, "BatchUpdatePartition", in)
}

// DropPartitions removes partitions.
func (c *Client) DropPartitions(ctx context.Context, name Name, keys []Key) ([]Failure, error) {
	return c.changePartitions(ctx, name, "BatchDeletePartition", request{PartitionsToDelete: keys})
}

func (c *Client) changePartitions(ctx context.Context, name Name, action string, in request) (failures []Failure, _ error) {
	in.DatabaseName = name.Database
	in.TableName = name.Table
	reply, err := call[struct {
		Errors []struct {
			PartitionValues, PartitionValueList []string // an update's failure has the second
			ErrorDetail                         struct{ ErrorCode, ErrorMessage string }
		}
	}](ctx, c, action, in)
	for _, e := range reply.Errors {
		values := slices.Concat(e.PartitionValues, e.PartitionValueList)
		failures = append(failures, Failure{values, e.ErrorDetail.ErrorCode, e.ErrorDetail.ErrorMessage})
	}
	return failures, err
}
