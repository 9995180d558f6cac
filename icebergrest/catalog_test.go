package icebergrest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

var check = tabletest.Check

func TestMain(m *testing.M) {
	tabletest.PublishInBackground()
	m.Run()
}

// fixture is a table, and a catalog for it.
type fixture struct {
	*fakeCatalog
	reader *reader.Reader
}

func newFixture(t *testing.T) fixture { return newFixtureIn(t, storage.NewMemory()) }

func newFixtureIn(t *testing.T, store storage.Store) fixture {
	for _, name := range []string{"URL", "TOKEN", "CREDENTIAL", "OAUTH_URL", "SCOPE", "SIGV4"} {
		t.Setenv("BUCKETLAKE_REST_"+name, "")
	}
	layout := table.Layout{Key: []string{"id"}, Buckets: 1}
	w, err := writer.Create(t.Context(), "", tabletest.Schema(t, "id INT"), layout, &writer.Options{Storage: *tabletest.In(store)})
	check(t, err)
	check(t, w.Close(t.Context()))
	return fixture{newFakeCatalog(t, store), w.Reader()}
}

func (f fixture) tryRegister(c *Catalog) error {
	_, err := c.Register(f.t.Context(), f.reader, Registration{URL: f.url + "/v1/", Warehouse: "a b", Name: "shop.e u+.orders"}, nil)
	return err
}

// open returns a writer that takes its credentials from the environment.
func (f fixture) open() *writer.Writer {
	w, err := writer.Open(f.t.Context(), "", &writer.Options{Storage: *tabletest.In(f.store), Logger: slog.New(slog.DiscardHandler)})
	check(f.t, err)
	f.t.Cleanup(func() { check(f.t, w.Close(context.Background())) })
	return w
}

// upsert returns the error of the sync.
func (f fixture) upsert(w *writer.Writer) error {
	_, err := writer.Upsert(f.t.Context(), w, []struct{ ID int32 }{{1}})
	check(f.t, err)
	return w.AwaitCatalogs(f.t.Context()).Err
}

func (f fixture) wantCurrent() {
	f.t.Helper()
	v, err := iceberg.Current(f.t.Context(), f.store)
	check(f.t, err)
	if f.entry == nil || f.entry.CurrentID != v.Metadata.CurrentID || len(f.entry.Schema().Fields) != len(v.Metadata.Schema().Fields) {
		f.t.Errorf("the entry is %+v, and the view %+v", f.entry, v.Metadata)
	}
}

func TestAWriterWithNoOptionsFollowsInTwoRequests(t *testing.T) {
	f := newFixture(t)
	check(t, f.tryRegister(new(Catalog)))
	w := f.open()
	check(t, f.upsert(w))
	if f.requests[0] != "GET /v1/config?warehouse=a%20b" {
		t.Errorf("the first request is %s", f.requests[0])
	}
	f.requests = nil
	check(t, f.upsert(w))
	f.wantCurrent()
	const entry = "/v1/lake/eu/namespaces/shop%1Fe%20u%2B/tables/orders"
	if want := []string{"GET " + entry, "POST " + entry}; !slices.Equal(f.requests, want) {
		t.Errorf("the requests are %q, want %q", f.requests, want)
	}
}

func TestASlowWriterDoesNotMoveTheEntryBack(t *testing.T) {
	for _, request := range []string{"load", "commit"} {
		f := newFixture(t)
		check(t, f.tryRegister(new(Catalog)))
		slow, fast := f.open(), f.open()
		f.before[request] = func() { check(t, f.upsert(fast)) }
		check(t, f.upsert(slow))
		f.wantCurrent()
		if f.files != 1 || f.count("DELETE") > 0 {
			t.Errorf("the entry had %d commits, by the requests %q", f.files, f.requests)
		}
	}
}

func TestAnEntryThatRefusesACommitIsReplacedInOneStepIfItCanBe(t *testing.T) {
	for overwrites, drops := range map[bool]int{true: 0, false: 1} {
		f := newFixture(t)
		f.overwrites = overwrites
		check(t, f.tryRegister(new(Catalog)))
		w := f.open()
		_, err := w.AddColumns(t.Context(), "note STRING")
		check(t, err)
		check(t, w.AwaitCatalogs(t.Context()).Err)
		f.wantCurrent()
		if f.count("DELETE") != drops {
			t.Errorf("want %d drops, got %q", drops, f.requests)
		}
	}
}

func TestAnotherEnginesCommitIsUndone(t *testing.T) {
	f := newFixture(t)
	check(t, f.tryRegister(new(Catalog)))
	f.entry.LastSequence++
	f.entry.CurrentID = 7
	f.entry.Snapshots = append(f.entry.Snapshots, iceberg.Snapshot{ID: 7, Sequence: f.entry.LastSequence})
	check(t, f.upsert(f.open()))
	f.wantCurrent()
}

func TestCredentialsGoOnlyToTheirOwnURL(t *testing.T) {
	f := newFixture(t)
	f.token = "t0ken"
	check(t, f.tryRegister(&Catalog{Credentials: &Credentials{URL: f.url, Token: f.token}}))
	if stored, _, _ := f.store.Get(t.Context(), ".hoodie/.bucketlake/catalog.json"); strings.Contains(string(stored), f.token) {
		t.Errorf("the table has the token: %s", stored)
	}
	for _, variable := range []string{"TOKEN", "CREDENTIAL", "SIGV4"} {
		for _, tied := range []string{"", f.url + "/other", "http://localhost"} {
			t.Setenv("BUCKETLAKE_REST_"+variable, f.token)
			t.Setenv("BUCKETLAKE_REST_URL", tied)
			f.requests, f.authorizations = nil, nil
			w := f.open()
			err := f.upsert(w)
			check(t, w.Close(t.Context()))
			if err == nil || !strings.Contains(err.Error(), "set BUCKETLAKE_REST_URL="+f.url) || strings.Join(f.authorizations, "") != "" || f.count("POST") > 0 {
				t.Errorf("a %s for %q gave %v, after %q with %q", variable, tied, err, f.requests, f.authorizations)
			}
		}
		t.Setenv("BUCKETLAKE_REST_"+variable, "")
	}
	t.Setenv("BUCKETLAKE_REST_TOKEN", f.token+"\n")
	t.Setenv("BUCKETLAKE_REST_URL", f.url+"/")
	check(t, f.upsert(f.open()))
	f.wantCurrent()
}

func TestARedirectIsNotFollowed(t *testing.T) {
	f := newFixture(t)
	front := httptest.NewServer(http.RedirectHandler(f.url+"/v1/config", http.StatusTemporaryRedirect))
	defer front.Close()
	c := &Catalog{Credentials: &Credentials{URL: front.URL, Token: "t0ken"}}
	if _, err := c.Register(t.Context(), f.reader, Registration{Name: "shop.orders"}, nil); err == nil || len(f.requests) > 0 {
		t.Errorf("got %v, after the requests %q", err, f.requests)
	}
}

func TestAnOAuthTokenIsKeptUntilItIsRefused(t *testing.T) {
	f := newFixture(t)
	f.token = "first"
	t.Setenv("BUCKETLAKE_REST_URL", f.url)
	t.Setenv("BUCKETLAKE_REST_CREDENTIAL", "id:s3:cret")
	check(t, f.tryRegister(new(Catalog)))
	f.requests = nil
	w := f.open()
	for _, c := range []struct {
		token  string
		grants int
	}{{"first", 1}, {"first", 1}, {"second", 2}} {
		f.token = c.token
		check(t, f.upsert(w))
		if got := f.count("POST /v1/oauth"); got != c.grants {
			t.Errorf("there were %d grants, want %d", got, c.grants)
		}
	}
	f.wantCurrent()
}

func TestNoErrorRepeatsASecret(t *testing.T) {
	f := newFixture(t)
	f.token = "right"
	for _, c := range []Credentials{{Token: "hush"}, {Credential: "id:hush"}, {Token: "hush", Credential: "id:hush"}} {
		c.URL = f.url
		if err := f.tryRegister(&Catalog{Credentials: &c}); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v", err)
		}
	}
	for _, address := range []string{strings.Replace(f.url, "//", "//me:hush@", 1), f.url + "?token=hush", "hush"} {
		_, err := new(Catalog).Register(t.Context(), f.reader, Registration{URL: address, Name: "a.b"}, nil)
		if !errors.Is(err, table.ErrBadInput) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v", err)
		}
	}
}

func TestSigV4SignsForTheNamedService(t *testing.T) {
	f := newFixture(t)
	check(t, f.tryRegister(&Catalog{
		Credentials: &Credentials{URL: f.url, SigV4: "execute-api"},
		AWS:         &aws.Config{Region: "eu-west-1", Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", "")},
	}))
	for _, header := range f.authorizations {
		if !strings.Contains(header, "/eu-west-1/execute-api/aws4_request") {
			t.Errorf("a request has the authorization %q", header)
		}
	}
}

func TestTheCatalogsOldFilesAreSwept(t *testing.T) {
	dir := t.TempDir()
	f := newFixtureIn(t, storage.NewDisk(dir))
	check(t, f.tryRegister(new(Catalog)))
	folder := filepath.Join(dir, iceberg.Folder, "catalog")
	for _, name := range []string{"00009-old.metadata.json", "notes.txt"} {
		check(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
		check(t, os.Chtimes(filepath.Join(folder, name), time.Time{}, time.Now().Add(-time.Hour)))
	}
	f.entry.Properties["bucketlake.view.version"] = "-64" // so that the next version is one that sweeps
	check(t, f.upsert(f.open()))
	left, err := filepath.Glob(folder + "/*")
	check(t, err)
	if len(left) != 3 || slices.Contains(left, filepath.Join(folder, "00009-old.metadata.json")) {
		t.Errorf("want the copy, the current file and the notes, got %q", left)
	}
}

func TestForgettingDropsOnlyTheTablesOwnEntry(t *testing.T) {
	for _, own := range []bool{true, false} {
		f := newFixture(t)
		check(t, f.tryRegister(new(Catalog)))
		if !own {
			f.entry.Location += "2"
			w := f.open()
			err := f.upsert(w)
			check(t, w.Close(t.Context()))
			if !errors.Is(err, table.ErrBadInput) || f.files > 0 {
				t.Errorf("another table's entry had %d commits, and the sync gave %v", f.files, err)
			}
		}
		had, err := new(Catalog).Forget(t.Context(), f.reader, nil)
		if !had || err != nil || own != (f.entry == nil) {
			t.Errorf("with own=%t Forget gave %t, %v, and left %+v", own, had, err, f.entry)
		}
		if _, err := new(Catalog).Sync(t.Context(), f.reader, nil); !errors.Is(err, ErrNotRegistered) {
			t.Errorf("Sync gave %v", err)
		}
	}
}
