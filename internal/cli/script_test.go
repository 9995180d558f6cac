package cli

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/writer"
)

func TestScripts(t *testing.T) { runScripts(t, "testdata", "") }

func TestScriptsOnHudisOwnTables(t *testing.T) {
	runScripts(t, filepath.Join("testdata", "hudi"), testenv.Shared(t, "fixtures", "hudi"))
}

func runScripts(t *testing.T, dir, fixtures string) {
	runAll(t, testscript.Params{
		Dir:                dir,
		RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("FIXTURES", fixtures)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "holds": holds, "masked": masked, "fingerprint": fingerprint, "unzip": unzip, "damage": damage,
			"capture": capture, "property": property, "backdate": backdate, "idle": idle, "cure": cure,
			"repeat": repeat, "upsert": upsert,
		},
	})
}

// exits CODE ARGS... runs bucketlake, which must exit with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if code := runCommand(ts, args[1:]...).Code; strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, want %s", code, args[0])
	}
}

// holds TABLE ROW... checks all of a table's rows, as CSV in any order.
func holds(ts *testscript.TestScript, _ bool, args []string) {
	scan := runCommand(ts, "scan", args[0], "--format", "csv")
	if scan.Code != 0 {
		ts.Fatalf("the scan's exit code is %d", scan.Code)
	}
	lines := strings.Split(scan.Stdout, "\n")
	got, want := slices.Sorted(slices.Values(lines[1:len(lines)-1])), slices.Sorted(slices.Values(args[1:]))
	if !slices.Equal(got, want) {
		ts.Fatalf("the rows are %q, want %q", got, want)
	}
}

var instant = regexp.MustCompile(`\b\d{17}\b`)

// masked FILE compares standard output, with INSTANT for each instant, to a file.
func masked(ts *testscript.TestScript, _ bool, args []string) {
	got := viewURL.ReplaceAllString(instant.ReplaceAllString(ts.ReadFile("stdout"), "INSTANT"), "VIEW")
	if want := ts.ReadFile(args[0]); got != want {
		ts.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

var viewURL = regexp.MustCompile(`file:///[^"\n]*/\.hoodie/iceberg(/metadata/v\d+\.metadata\.json)?`)

// capture NAME REGEXP sets a variable to the first group that matches in standard output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	m := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if m == nil {
		ts.Fatalf("nothing matches %s", args[1])
	}
	ts.Setenv(args[0], m[1])
}

// cure runs the command that the last message gave, with the quoting of a shell.
func cure(ts *testscript.TestScript, _ bool, _ []string) {
	m := regexp.MustCompile(`first run: bucketlake (.*)`).FindStringSubmatch(ts.ReadFile("stderr"))
	if m == nil {
		ts.Fatalf("the message gives no command")
	}
	words := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(m[1], -1)
	for i, word := range words {
		words[i] = strings.Trim(word, "'")
	}
	ts.Check(ts.Exec("bucketlake", words...))
}

// repeat FILE HEAD FORMAT N TAIL writes a file with FORMAT for each number from 1 to N. The texts have Go's escapes.
func repeat(ts *testscript.TestScript, _ bool, args []string) {
	unescape := func(text string) string {
		plain, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)
		ts.Check(err)
		return plain
	}
	n, err := strconv.Atoi(args[3])
	ts.Check(err)
	data, format := []byte(unescape(args[1])), unescape(args[2])
	for i := range n {
		data = fmt.Appendf(data, format, i+1)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), append(data, unescape(args[4])...), 0o666))
}

// upsert TABLE ID SEEN V stores a row through the library, which knows nothing of what loads remember.
func upsert(ts *testscript.TestScript, _ bool, args []string) {
	type row struct {
		ID      int64
		Seen, V string
	}
	id, err := strconv.ParseInt(args[1], 10, 64)
	ts.Check(err)
	w, err := writer.Open(context.Background(), ts.MkAbs(args[0]), nil)
	ts.Check(err)
	_, err = writer.Upsert(context.Background(), w, []row{{id, args[2], args[3]}})
	ts.Check(err)
}

// property TABLE NAME=VALUE overrides one of a table's properties.
func property(ts *testscript.TestScript, _ bool, args []string) {
	name := ts.MkAbs(filepath.Join(args[0], ".hoodie", "hoodie.properties"))
	unguarded := regexp.MustCompile(`(?m)^bucketlake\.checksum=.*\n`).ReplaceAllString(ts.ReadFile(name), "")
	ts.Check(os.WriteFile(name, []byte(unguarded+args[1]+"\n"), 0o666))
}

// idle TABLE N makes that many empty commits.
func idle(ts *testscript.TestScript, _ bool, args []string) {
	w, err := writer.Open(context.Background(), ts.MkAbs(args[0]), nil)
	ts.Check(err)
	n, err := strconv.Atoi(args[1])
	for ; err == nil && n > 0; n-- {
		_, err = w.Begin().Commit(context.Background())
	}
	ts.Check(err)
}

// backdate FILE makes a file a week old.
func backdate(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.Chtimes(ts.MkAbs(args[0]), time.Time{}, time.Now().AddDate(0, 0, -7)))
}

// fingerprint DIR FILE lists all that is in a folder, with a hash of each file.
func fingerprint(ts *testscript.TestScript, _ bool, args []string) {
	var list []byte
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !entry.IsDir() {
			data, err = os.ReadFile(path)
		}
		list = fmt.Appendf(list, "%x %s\n", sha256.Sum256(data), path)
		return err
	}))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), list, 0o666))
}

// unzip NAME DIR unpacks a table that Hudi wrote. Its folder lacks the name's cow_ or mor_.
func unzip(ts *testscript.TestScript, _ bool, args []string) {
	archive, err := zip.OpenReader(filepath.Join(ts.Getenv("FIXTURES"), args[0]+".zip"))
	ts.Check(err)
	defer archive.Close()
	files, err := fs.Sub(archive, args[0][len("cow_"):])
	ts.Check(err)
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), files))
}

// damage GLOB cuts the matching files in half.
func damage(ts *testscript.TestScript, _ bool, args []string) {
	paths, err := filepath.Glob(ts.MkAbs(args[0]))
	if ts.Check(err); len(paths) == 0 {
		ts.Fatalf("nothing matches %s", args[0])
	}
	for _, path := range paths {
		ts.Check(os.Truncate(path, int64(len(ts.ReadFile(path))/2)))
	}
}
