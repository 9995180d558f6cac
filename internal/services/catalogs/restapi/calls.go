package restapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/bucketlake/bucketlake/internal/iceberg"
)

// Entry is a table as a catalog has it.
type Entry struct {
	// File is the location of the metadata, if the catalog keeps that in a file.
	File     string          `json:"metadata-location"`
	Metadata json.RawMessage `json:"metadata"`
}

// Load returns an entry. If there is none, the error's [Status] is 404.
func (c *Client) Load(ctx context.Context, name Name) (Entry, error) {
	return c.entry(ctx, "read", http.MethodGet, name, tablePath(name), nil)
}

// Register makes an entry from a metadata file. If there is one, the error's [Status] is 409, unless
// overwrite is set and the catalog supports that.
func (c *Client) Register(ctx context.Context, name Name, file string, overwrite bool) (Entry, error) {
	_, table := name.split()
	body, err := json.Marshal(struct {
		Name      string `json:"name"`
		File      string `json:"metadata-location"`
		Overwrite bool   `json:"overwrite,omitzero"`
	}{table, file, overwrite})
	if err != nil {
		return Entry{}, err
	}
	return c.entry(ctx, "register", http.MethodPost, name, "/register", body)
}

// Commit applies updates to an entry, all or none. If a requirement does not hold, the error's [Status] is 409.
func (c *Client) Commit(ctx context.Context, name Name, requirements []Requirement, updates []Update) (Entry, error) {
	type identifier struct {
		Namespace []string `json:"namespace"`
		Name      string   `json:"name"`
	}
	namespace, table := name.split()
	body, err := json.Marshal(struct {
		Identifier   identifier    `json:"identifier"`
		Requirements []Requirement `json:"requirements"`
		Updates      []Update      `json:"updates"`
	}{identifier{namespace, table}, requirements, updates})
	if err != nil {
		return Entry{}, err
	}
	return c.entry(ctx, "update", http.MethodPost, name, tablePath(name), body)
}

// Drop removes an entry, if there is one, and leaves its files. Some catalogs purge unless they are told not to.
func (c *Client) Drop(ctx context.Context, name Name) error {
	namespace, _ := name.split()
	_, err := c.call(ctx, http.MethodDelete, namespace, tablePath(name)+"?purgeRequested=false", nil)
	if err != nil && Status(err) != http.StatusNotFound {
		return fmt.Errorf("drop %s: %w", name, err)
	}
	return nil
}

// EnsureNamespace creates the levels of a name's namespace that are absent, and reports whether it did, or in a dry run would.
func (c *Client) EnsureNamespace(ctx context.Context, name Name, dryRun bool) (created bool, _ error) {
	namespace, _ := name.split()
	present := len(namespace)
	for ; present > 0; present-- {
		_, err := c.call(ctx, http.MethodGet, namespace[:present], "", nil)
		if err == nil {
			break
		} else if Status(err) != http.StatusNotFound {
			return false, fmt.Errorf("read the namespace %s: %w", strings.Join(namespace[:present], "."), err)
		}
	}
	for level := present + 1; level <= len(namespace) && !dryRun; level++ {
		body, err := json.Marshal(struct {
			Namespace  []string `json:"namespace"`
			Properties struct{} `json:"properties"`
		}{Namespace: namespace[:level]})
		if err == nil {
			_, err = c.call(ctx, http.MethodPost, nil, "", body)
		}
		if err != nil && Status(err) != http.StatusConflict {
			return false, fmt.Errorf("create the namespace %s: %w", strings.Join(namespace[:level], "."), err)
		}
	}
	return present < len(namespace), nil
}

func tablePath(name Name) string {
	_, table := name.split()
	return "/tables/" + escape(table)
}

func (c *Client) entry(ctx context.Context, verb, method string, name Name, rest string, body []byte) (e Entry, _ error) {
	namespace, _ := name.split()
	answer, err := c.call(ctx, method, namespace, rest, body)
	if err == nil {
		err = decode(answer, &e)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("%s %s: %w", verb, name, err)
	}
	return e, nil
}

// Requirement is a condition of a commit. Type says which other fields it has.
type Requirement struct {
	Type string `json:"type"`
	UUID string `json:"uuid,omitzero"`
	Ref  string `json:"ref,omitzero"`
	// Snapshot is an id, or null for a branch that must not exist.
	Snapshot json.RawMessage `json:"snapshot-id,omitzero"`
	Schema   *int            `json:"current-schema-id,omitzero"`
	Spec     *int            `json:"default-spec-id,omitzero"`
}

// Update is one change of a commit. Action says which other fields it has.
type Update struct {
	Action       string             `json:"action"`
	Schema       *iceberg.Schema    `json:"schema,omitzero"`
	LastColumnID int32              `json:"last-column-id,omitzero"`
	SchemaID     *int               `json:"schema-id,omitzero"`
	SchemaIDs    []int              `json:"schema-ids,omitzero"`
	Spec         *iceberg.Spec      `json:"spec,omitzero"`
	SpecID       *int               `json:"spec-id,omitzero"`
	SortOrder    *iceberg.SortOrder `json:"sort-order,omitzero"`
	SortOrderID  *int               `json:"sort-order-id,omitzero"`
	Snapshot     *iceberg.Snapshot  `json:"snapshot,omitzero"`
	Ref          string             `json:"ref-name,omitzero"`
	RefType      string             `json:"type,omitzero"`
	SnapshotID   *int64             `json:"snapshot-id,omitzero"`
	SnapshotIDs  []int64            `json:"snapshot-ids,omitzero"`
	Properties   map[string]string  `json:"updates,omitzero"`
}
