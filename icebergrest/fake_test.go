package icebergrest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/restapi"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// fakeCatalog has what Iceberg's own server lacks: a prefix, sign-in, registration over an entry, and a hook for races.
// It holds one entry. It applies only the updates of snapshots and properties, and refuses the others.
type fakeCatalog struct {
	t     *testing.T
	url   string
	store storage.Store

	mu    sync.Mutex
	entry *iceberg.Metadata
	files int
	// requests has each one's method and address, and authorizations each one's header.
	requests, authorizations []string
	// token is the one that is taken, if any is needed. An OAuth client is given it.
	token      string
	overwrites bool
	// before runs once, ahead of the next request of a kind: "load" or "commit".
	before map[string]func()
}

const tableRoute = "/v1/lake/eu/namespaces/{namespace}/tables/{name}"

func newFakeCatalog(t *testing.T, store storage.Store) *fakeCatalog {
	c := &fakeCatalog{t: t, store: store, before: map[string]func(){}}
	mux := http.NewServeMux()
	for route, answer := range map[string]func(*http.Request) (int, string){
		"GET /v1/config":                                   c.config,
		"POST /v1/oauth/tokens":                            c.grant,
		"GET /v1/lake/eu/namespaces/{namespace}":           func(*http.Request) (int, string) { return http.StatusOK, "{}" },
		"POST /v1/lake/eu/namespaces/{namespace}/register": c.register,
		"GET " + tableRoute:                                c.load,
		"POST " + tableRoute:                               c.commit,
		"DELETE " + tableRoute:                             c.drop,
	} {
		kind := map[string]string{"GET " + tableRoute: "load", "POST " + tableRoute: "commit"}[route]
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			c.runHook(kind)
			status, body := c.serve(r, answer)
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *fakeCatalog) runHook(kind string) {
	c.mu.Lock()
	hook := c.before[kind]
	delete(c.before, kind)
	c.mu.Unlock()
	if hook != nil {
		hook()
	}
}

func (c *fakeCatalog) serve(r *http.Request, answer func(*http.Request) (int, string)) (int, string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	given := r.Header.Get("Authorization")
	c.requests = append(c.requests, r.Method+" "+r.RequestURI)
	c.authorizations = append(c.authorizations, given)
	if c.token != "" && given != "Bearer "+c.token && r.URL.Path != "/v1/oauth/tokens" {
		return http.StatusUnauthorized, fmt.Sprintf(`{"error":{"message":"%s is not valid"}}`, given)
	}
	return answer(r)
}

func (c *fakeCatalog) count(request string) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.requests {
		if strings.HasPrefix(r, request) {
			n++
		}
	}
	return n
}

func (c *fakeCatalog) config(*http.Request) (int, string) {
	return http.StatusOK, `{"defaults":{"prefix":"other"},"overrides":{"prefix":"lake/eu"}}`
}

func (c *fakeCatalog) grant(r *http.Request) (int, string) {
	if r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("client_id") != "id" || r.PostFormValue("client_secret") != "s3:cret" {
		return http.StatusUnauthorized, fmt.Sprintf(`{"error":"invalid_client","error_description":"%s is wrong"}`, r.PostFormValue("client_secret"))
	}
	return http.StatusOK, fmt.Sprintf(`{"access_token":%q,"expires_in":3600}`, c.token)
}

func (c *fakeCatalog) file() string {
	return fmt.Sprintf("%s/%05d-x.metadata.json", c.entry.Properties["write.metadata.path"], c.files)
}

func (c *fakeCatalog) load(*http.Request) (int, string) {
	if c.entry == nil {
		return http.StatusNotFound, "{}"
	}
	metadata, _ := json.Marshal(c.entry)
	return http.StatusOK, fmt.Sprintf(`{"metadata-location":%q,"metadata":%s}`, c.file(), metadata)
}

func (c *fakeCatalog) drop(r *http.Request) (int, string) {
	if r.URL.RawQuery != "purgeRequested=false" {
		c.t.Errorf("a drop has the query %q", r.URL.RawQuery)
	}
	c.entry = nil
	return http.StatusNoContent, ""
}

func nameInTable(location string) string {
	_, rest, _ := strings.Cut(location, iceberg.Folder)
	return iceberg.Folder + rest
}

func (c *fakeCatalog) register(r *http.Request) (int, string) {
	var in struct {
		File      string `json:"metadata-location"`
		Overwrite bool
	}
	check(c.t, json.NewDecoder(r.Body).Decode(&in))
	if c.entry != nil && (!in.Overwrite || !c.overwrites) {
		return http.StatusConflict, "{}"
	}
	data, _, err := c.store.Get(r.Context(), nameInTable(in.File))
	check(c.t, err)
	c.entry = new(iceberg.Metadata)
	check(c.t, json.Unmarshal(data, c.entry))
	return c.load(r)
}

func (c *fakeCatalog) commit(r *http.Request) (int, string) {
	var in struct {
		Requirements []restapi.Requirement
		Updates      []restapi.Update
	}
	check(c.t, json.NewDecoder(r.Body).Decode(&in))
	next := *c.entry
	for _, need := range in.Requirements {
		if need.Ref == "main" && string(need.Snapshot) != strconv.FormatInt(next.CurrentID, 10) {
			return http.StatusConflict, "{}"
		}
	}
	next.Properties = maps.Clone(next.Properties)
	next.Snapshots = slices.Clone(next.Snapshots)
	for _, u := range in.Updates {
		switch u.Action {
		case "add-snapshot":
			next.Snapshots = append(next.Snapshots, *u.Snapshot)
			next.LastSequence = u.Snapshot.Sequence
		case "set-snapshot-ref":
			next.CurrentID = *u.SnapshotID
		case "remove-snapshots":
			next.Snapshots = slices.DeleteFunc(next.Snapshots, func(s iceberg.Snapshot) bool { return slices.Contains(u.SnapshotIDs, s.ID) })
		case "set-properties":
			maps.Copy(next.Properties, u.Properties)
		default:
			return http.StatusBadRequest, "{}"
		}
	}
	c.entry = &next
	c.files++
	check(c.t, c.store.Put(r.Context(), nameInTable(c.file()), []byte("{}"), storage.Condition{}))
	return c.load(r)
}
