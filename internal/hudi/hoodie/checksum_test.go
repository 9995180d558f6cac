package hoodie

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/table"
)

var richLayout = table.Layout{
	Key: list("id name"), Partition: list("region d=day(at)"), Ordering: "at", Index: table.BucketIndex, Buckets: 12, BucketBy: list("id"),
}

func propertiesOf(t testing.TB, l table.Layout) properties {
	t.Helper()
	s, err := schema.ParseSQL("id INT")
	l.Type, l.Version = table.CopyOnWrite, 6
	p := newProperties("orders", s, Layout{Layout: l})
	p.setSettings(table.Settings{Compression: table.Zstd, KeepHistory: 36 * time.Hour, KeepDeletes: 90 * time.Hour, SingleWriter: true})
	p, parseErr := parseProperties(p.encode())
	if err := errors.Join(err, parseErr); err != nil {
		t.Fatal(err)
	}
	return p
}

func openText(t *testing.T, data []byte) (*Table, error) {
	t.Helper()
	store := storage.NewMemory()
	must(t, store.Put(t.Context(), propertiesFile, data, storage.Condition{}))
	return Read(t.Context(), store)
}

func sameTable(a, b *Table) bool {
	return reflect.DeepEqual(a.layout, b.layout) && a.settings == b.settings && a.Name() == b.Name() && (a.Writable() == nil) == (b.Writable() == nil)
}

func TestDamageToPropertiesIsHarmlessOrNamed(t *testing.T) {
	whole := propertiesOf(t, richLayout).encode()
	want, err := openText(t, whole)
	must(t, err)
	version := bytes.Index(whole, []byte("\n"+propVersion+"=")) + len(propVersion) + 2
	try := func(how string, at int, data []byte) {
		switch got, err := openText(t, data); {
		case err == nil && sameTable(got, want):
		case errors.Is(err, table.ErrCorrupt) && strings.Contains(err.Error(), propertiesFile):
		case errors.Is(err, table.ErrUnsupported) && at == version && data[at]-'0' <= 9: // as if Hudi had changed it
		default:
			t.Fatalf("%s at %d: got %+v, %v from\n%s", how, at, got, err, data)
		}
	}
	for at := 0; at < len(whole); at += testenv.Pick(t, 7, 1) {
		for bit := range 8 {
			data := slices.Clone(whole)
			data[at] ^= 1 << bit
			try("a flip", at, data)
		}
		zeroed := slices.Clone(whole)
		clear(zeroed[at:min(at+64, len(whole))])
		try("zeros", at, zeroed)
		try("the end", at, whole[:at])
	}
}

// asJavaStores spells properties in another order and with other escapes than encode.
func asJavaStores(p properties) []byte {
	escape := strings.NewReplacer(`\`, `\\`, ":", `\:`, "=", `\=`).Replace
	out := []byte("#Updated at 2025-01-15T08:30:00Z\r\n")
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(p))) {
		out = fmt.Appendf(out, "%s=%s\r\n", name, escape(p[name]))
	}
	return out
}

func TestHudisRewritingIsNotDamage(t *testing.T) {
	for name, rewrite := range map[string]func(properties){
		"respelling": func(properties) {},
		"new keys": func(p properties) {
			p[propDatabase], p[propSchema], p["hoodie.table.metadata.partitions"] = "default", "{}", "files"
			p[propChecksum] = p.checksum()
		},
		"empty keys": func(p properties) { p[propPartition] += ""; p[propOrdering] += "" },
		"an ordering column": func(p properties) {
			if p[propOrdering] == "" {
				p[propOrdering] = "id"
			}
		},
		"an upgrade": func(p properties) {
			p[propVersion], p[propOrderings], p["hoodie.timeline.layout.version"] = "9", p[propOrdering], "2"
			delete(p, propOrdering)
			delete(p, propPayload)
		},
		"dropping ours": func(p properties) {
			maps.DeleteFunc(p, func(name, _ string) bool {
				return strings.HasPrefix(name, ownPrefix) || strings.Contains(name, ".index.")
			})
		},
	} {
		for _, layout := range []table.Layout{richLayout, {Key: list("id"), Index: table.BloomIndex, Buckets: 1}} {
			p := propertiesOf(t, layout)
			rewrite(p)
			if _, err := openText(t, asJavaStores(p)); err != nil && (!errors.Is(err, table.ErrUnsupported) || p[propVersion] == "6") {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestHandEditIsRefusedUntilTheChecksumIsDeleted(t *testing.T) {
	p := propertiesOf(t, richLayout)
	p[propKeepHistory] = "1h"
	_, err := openText(t, asJavaStores(p))
	wantError(t, err, table.ErrCorrupt, "delete the bucketlake.checksum line")
	delete(p, propOwnChecksum)
	tbl, err := openText(t, asJavaStores(p))
	must(t, err)
	_, err = tbl.Alter(t.Context(), func(*table.Settings) {})
	must(t, err)
	tbl, err = tbl.Reload(t.Context())
	if must(t, err); tbl.Settings().KeepHistory != time.Hour || tbl.props[propOwnChecksum] == "" {
		t.Errorf("the properties are %v", tbl.props)
	}
}

func TestLaterFormatIsNotDamage(t *testing.T) {
	p := propertiesOf(t, richLayout)
	p[propFormat], p[propOwnChecksum] = "2", "made in another way"
	_, err := openText(t, asJavaStores(p))
	wantError(t, err, table.ErrUnsupported, "format version 2")
}

func TestChecksumKeepsItsStoredForm(t *testing.T) {
	if got := propertiesOf(t, richLayout)[propOwnChecksum]; got != "d62a14c5" {
		t.Errorf("got %s", got)
	}
}

// FuzzProperties demands that a file is refused with a reason, or means the same once it is written again.
func FuzzProperties(f *testing.F) {
	p := propertiesOf(f, richLayout)
	f.Add(p.encode())
	delete(p, propOwnChecksum)
	f.Add(asJavaStores(p))
	f.Add([]byte(propName + " t\n" + propVersion + ":6\n! a\nk\\ \\u00e9=\xe9\\\n \\uD83D\\uDE00\\\\uD83D"))
	f.Fuzz(func(t *testing.T, data []byte) {
		tbl, err := openText(t, data)
		if err != nil {
			if !errors.Is(err, table.ErrUnsupported) {
				wantError(t, err, table.ErrCorrupt, propertiesFile)
			}
			return
		}
		again, err := openText(t, tbl.props.encode())
		must(t, err)
		delete(tbl.props, propOwnChecksum)
		if delete(again.props, propOwnChecksum); !maps.Equal(again.props, tbl.props) {
			t.Errorf("%q became %q", tbl.props, again.props)
		}
	})
}
