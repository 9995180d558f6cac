package bucketlake_test

import (
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/bucketlake/bucketlake"

// layers lists the folders from the top down. A package belongs to the longest entry that
// holds it, and may import only from that entry and from later lines.
var layers = [][]string{
	{"internal/tests", "integration", "cmd", "bench", "examples"},
	{"internal/testutil"},
	{"internal/cli"},
	{"internal/bench", "internal/cluster"},
	{"mirror", "arrow", "glue", "icebergrest"},
	{"internal/source/cdc"},
	{"load"},
	{"internal/source"},
	{"internal/output"},
	{"writer"},
	{"internal/services"},
	{"reader"},
	{"internal/write", "internal/read"},
	{"index"},
	{"timeline/commit", "internal/iceberg"},
	{"filegroup"},
	{"timeline"},
	{"internal/hudi"},
	{"table", "record"},
	{"internal/rows"},
	{"internal/storage"},
	{"internal/base"},
}

// placeOf returns the entry of layers that a package belongs to, and its line, or -1.
func placeOf(name string) (entry string, line int) {
	line = -1
	for i, layer := range layers {
		for _, folder := range layer {
			if strings.HasPrefix(name+"/", folder+"/") && len(folder) > len(entry) {
				entry, line = folder, i
			}
		}
	}
	return entry, line
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	// The test cache sees only what the test itself opens, and not what go list reads.
	if err := fs.WalkDir(os.DirFS("."), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &stderr)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportsPointDownTheList(t *testing.T) {
	for _, line := range goList(t, "-tags", "integration", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		name, inside := strings.CutPrefix(paths[0], module+"/")
		if !inside { // the root, which has only this test
			continue
		}
		own, ownLine := placeOf(name)
		if ownLine < 0 {
			t.Errorf("%s is in no layer: give it its place in the list", name)
			continue
		}
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, module+"/")
			if entry, line := placeOf(imported); ours && entry != own && line <= ownLine {
				t.Errorf("%s imports %s, which is not below it", name, imported)
			}
		}
	}
}

func TestWriterLinksNoSourceGlueSDKArrowOrCgo(t *testing.T) {
	linked := goList(t, "-deps", "-f", "{{.ImportPath}}{{if and .CgoFiles (not .Standard)}} cgo{{end}}", "./writer")
	if !slices.Contains(linked, module+"/table") {
		t.Fatalf("the list of dependencies lacks package table: %q", linked)
	}
	unwanted := []string{"cobra", "jackc", "prometheus", "franz-go", "service/glue", "temporal", "apache/arrow", module + "/internal/source", module + "/internal/cli", " cgo"}
	for _, path := range linked {
		if slices.ContainsFunc(unwanted, func(part string) bool { return strings.Contains(path, part) }) {
			t.Errorf("writer links %s", path)
		}
	}
}

func TestTheCommandLineHoldsOnlyFlagsAndOutput(t *testing.T) {
	imports := goList(t, "-f", `{{join .Imports "\n"}}`, "./internal/cli")
	ours := slices.DeleteFunc(imports, func(path string) bool { return !strings.HasPrefix(path, module+"/") })
	if len(ours) == 0 || len(ours) > 25 {
		t.Errorf("internal/cli imports %d of our packages: %q", len(ours), ours)
	}
	for _, path := range ours {
		for _, engine := range []string{"timeline/commit", "internal/write", "internal/services", "internal/hudi"} {
			if strings.HasPrefix(path, module+"/"+engine) {
				t.Errorf("internal/cli imports %s: it should reach a table through the library", path)
			}
		}
	}
}

func TestOnlyTheirOwnPackagesLinkTemporalAndArrow(t *testing.T) {
	lines := goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	for library, want := range map[string][]string{
		"go.temporal.io/":         {"cmd/bucketlake-cluster", "internal/cluster"},
		"github.com/apache/arrow": {"arrow"},
	} {
		var linking []string
		for _, line := range lines {
			if name, deps, _ := strings.Cut(line, " "); strings.Contains(deps, library) {
				linking = append(linking, strings.TrimPrefix(name, module+"/"))
			}
		}
		slices.Sort(linking)
		if !slices.Equal(linking, want) {
			t.Errorf("%s is linked by %q", library, linking)
		}
	}
}
