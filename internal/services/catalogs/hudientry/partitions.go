package hudientry

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
)

// partitionSync makes one entry's partitions match the table's.
type partitionSync struct {
	client  *glueapi.Client
	view    view
	root    string
	storage glueapi.Storage // the entry's

	add    []glueapi.Partition
	update []glueapi.Partition
	drop   []glueapi.Key

	refused int   // partitions that failed within a batch
	refusal error // one of those failures, and a transient one if there is any
}

func (p *partitionSync) empty() bool { return len(p.add)+len(p.update)+len(p.drop) == 0 }

// plan finds the changes to make. It compares the partitions that were written after the
// commit since, or all partitions if the timeline does not have that commit.
func (p *partitionSync) plan(ctx context.Context, src *source, since string) (err error) {
	if len(src.keys) == 0 {
		return nil
	}
	var live, gone []partition
	all := !src.knowsSince(since)
	if all {
		live, err = src.allPartitions(ctx)
	} else {
		live, gone, err = src.partitionsSince(ctx, since)
	}
	if err != nil {
		return err
	}
	wanted := make(map[string]partition, len(live))
	for _, want := range live {
		wanted[identity(want.values)] = want
	}
	compare := func(have glueapi.Partition) {
		location := glueapi.Canonical(have.StorageDescriptor.Location)
		want, ok := wanted[identity(have.Values)]
		switch {
		case ok && (location != glueapi.Canonical(want.location) || !sameFormat(have.StorageDescriptor, p.storage)):
			in := p.input(want)
			in.Parameters = have.Parameters
			p.update = append(p.update, in)
		case !ok && strings.HasPrefix(location, p.root+"/"): // one that lies elsewhere is someone else's
			p.drop = append(p.drop, glueapi.Key{Values: have.Values})
		}
	}
	seen := make(map[string]bool)
	visit := func(have glueapi.Partition) {
		if id := identity(have.Values); !seen[id] {
			seen[id] = true
			compare(have)
		}
	}
	if all {
		err = p.listAll(ctx, visit)
	} else {
		err = p.lookUp(ctx, slices.Concat(live, gone), visit)
	}
	if err != nil {
		return fmt.Errorf("read the partitions of %s: %w", p.view, err)
	}
	for _, want := range live {
		if !seen[identity(want.values)] {
			p.add = append(p.add, p.input(want))
		}
	}
	return nil
}

func (p *partitionSync) input(want partition) glueapi.Partition {
	storage := p.storage
	storage.Location = want.location
	return glueapi.Partition{Values: want.values, StorageDescriptor: storage}
}

func (p *partitionSync) listAll(ctx context.Context, visit func(glueapi.Partition)) error {
	for token := ""; ; {
		page, next, err := p.client.Partitions(ctx, p.view.Name, token)
		if err != nil {
			return err
		}
		for _, have := range page {
			visit(have)
		}
		if next == "" || next == token {
			return nil
		}
		token = next
	}
}

func (p *partitionSync) lookUp(ctx context.Context, partitions []partition, visit func(glueapi.Partition)) error {
	keys := make([]glueapi.Key, len(partitions))
	for i, partition := range partitions {
		keys[i].Values = partition.values
	}
	for batch := range slices.Chunk(keys, glueapi.GetBatch) {
		for len(batch) > 0 {
			found, left, err := p.client.FindPartitions(ctx, p.view.Name, batch)
			if err != nil {
				return err
			}
			if len(left) >= len(batch) {
				return errAgain
			}
			for _, have := range found {
				visit(have)
			}
			batch = left
		}
	}
	return nil
}

// apply counts its changes in done. It drops first, as a dropped partition may
// share its folder with an added one, and a query must not see those rows twice.
func (p *partitionSync) apply(ctx context.Context, done *Entry) error {
	for batch := range slices.Chunk(p.drop, glueapi.DeleteBatch) {
		failures, err := p.client.DropPartitions(ctx, p.view.Name, batch)
		if err != nil {
			return p.failure("drop", err)
		}
		done.Dropped += len(batch) - len(failures)
		p.note("drop", failures, glueapi.NotFound)
	}
	for batch := range slices.Chunk(p.update, glueapi.WriteBatch) {
		failures, err := p.client.UpdatePartitions(ctx, p.view.Name, batch)
		if err != nil {
			return p.failure("update", err)
		}
		done.Updated += len(batch) - len(failures)
		p.note("update", failures)
	}
	for batch := range slices.Chunk(p.add, glueapi.WriteBatch) {
		failures, err := p.client.AddPartitions(ctx, p.view.Name, batch)
		if err != nil {
			return p.failure("add", err)
		}
		done.Added += len(batch) - len(failures)
		p.note("add", failures, glueapi.AlreadyExists)
	}
	if p.refused > 1 {
		return fmt.Errorf("%w (and %d more)", p.refusal, p.refused-1)
	}
	return p.refusal
}

func (p *partitionSync) failure(verb string, err error) error {
	return fmt.Errorf("%s partitions of %s: %w", verb, p.view, err)
}

// transientCodes are the failures of a partition that another try may not meet.
var transientCodes = []string{
	"InternalServiceException", "OperationTimeoutException", "ThrottlingException", glueapi.Overtaken, glueapi.NotFound,
}

// note records the failures within a batch. The harmless codes mean that the work was done already.
func (p *partitionSync) note(verb string, failures []glueapi.Failure, harmless ...string) {
	for _, f := range failures {
		if slices.Contains(harmless, f.Code) {
			continue
		}
		p.refused++
		err := fmt.Errorf("%s the partition %q of %s: %s: %s", verb, f.Values, p.view, f.Code, f.Message)
		if slices.Contains(transientCodes, f.Code) {
			p.refusal = fmt.Errorf("%w: %w", errAgain, err)
		} else if p.refusal == nil {
			p.refusal = err
		}
	}
}
