//go:build integration

// Package cluster_test runs bucketlake-cluster against Temporal's development server and MinIO.
package cluster_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/hudi/fieldid"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/s3test"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/head"
)

var (
	long  = flag.Bool("long", false, "every mishap at every step, and 100,000 file groups")
	check = tabletest.Check
)

// process is a child that ends with its test.
type process struct {
	*exec.Cmd
	out, log lockedBuffer
	ended    chan struct{}
}

type lockedBuffer struct {
	sync.Mutex
	data bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.data.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.data.String()
}

// start gives the process a temporary folder of its own, as if it had its own machine.
func start(t *testing.T, env []string, program string, args ...string) *process {
	p := &process{Cmd: exec.Command(os.Getenv(program), args...), ended: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TEMPORAL_") })
	p.Env = slices.Concat(inherited, env, []string{"TMPDIR=" + t.TempDir(), "TEMPORAL_CONFIG_FILE=" + os.DevNull, "TEMPORAL_VERSION_CHECK_DISABLED=1"})
	p.Stdout, p.Stderr = &p.out, &p.log
	check(t, p.Start())
	go func() {
		_ = p.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			log := p.log.String()
			t.Logf("%q said:\n%s", p.Args, log[max(len(log)-3000, 0):])
		}
	})
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill()
	<-p.ended
}

func (p *process) exitCode(t *testing.T) int {
	t.Helper()
	patience := 2 * time.Minute
	if *long {
		patience *= 10
	}
	select {
	case <-p.ended:
	case <-time.After(patience):
		t.Fatalf("%q does not end", p.Args)
	}
	return p.ProcessState.ExitCode()
}

func (p *process) output(t *testing.T) string {
	t.Helper()
	if p.exitCode(t) != 0 {
		t.Fatalf("%q failed: %s", p.Args, &p.out)
	}
	return p.out.String()
}

func eventually(t *testing.T, fault func() string) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		if found := fault(); found == "" {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(found)
		}
	}
}

// server is Temporal, with its state in a file.
type server struct {
	*process
	client.Client
	address, file string
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func newServer(t *testing.T) *server {
	s := &server{address: "127.0.0.1:" + freePort(t), file: filepath.Join(t.TempDir(), "temporal.db")}
	var err error
	s.Client, err = client.NewLazyClient(client.Options{HostPort: s.address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	check(t, err)
	t.Cleanup(s.Close)
	s.start(t)
	return s
}

func (s *server) start(t *testing.T) {
	host, port, _ := strings.Cut(s.address, ":")
	s.process = start(t, nil, "TEMPORAL_COMMAND", "server", "start-dev", "--headless", "--ip", host, "--port", port, "--db-filename", s.file,
		"--sqlite-pragma", "synchronous=OFF", "--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	eventually(t, func() string {
		if !strings.Contains(s.out.String(), ":"+port) {
			return "Temporal does not start: " + s.out.String()
		}
		return ""
	})
}

// scene is a table on MinIO for a cluster to write, and its twin on disk for one machine.
type scene struct {
	*testing.T
	server              *server
	minio               *s3test.Server
	prefix, table, twin string
	store               storage.Store
	random              *mathrand.Rand
	// mishap, once set, sees each request of each worker.
	mishap atomic.Pointer[func(from *process, w http.ResponseWriter, r *http.Request, bucket http.Handler)]
}

func newScene(t *testing.T, server *server) *scene {
	s := &scene{T: t, server: server, minio: s3test.NewProxy(t), prefix: "cluster/" + rand.Text(), twin: t.TempDir(), random: mathrand.New(mathrand.NewPCG(1, 2))}
	s.table, s.store = s.minio.Location(s.prefix+"/t"), s.minio.Store(s.prefix+"/t")
	return s
}

func (s *scene) command(env []string, args ...string) *process {
	return start(s.T, env, "BUCKETLAKE_CLUSTER", append(args, "--address", s.server.address, "--task-queue", s.prefix)...)
}

func (s *scene) addWorkers(n int) (workers []*process) {
	for range n {
		proxy, started := s3test.NewProxy(s.T), make(chan struct{})
		var worker *process
		proxy.Always(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
			if <-started; s.mishap.Load() != nil {
				(*s.mishap.Load())(worker, w, r, bucket)
			} else {
				bucket.ServeHTTP(w, r)
			}
		})
		worker = s.command(proxy.Env(), "worker", "--parallel", "1")
		close(started)
		workers = append(workers, worker)
	}
	return workers
}

func (s *scene) submit(command string, args ...string) *process {
	return s.command(nil, slices.Concat([]string{command, s.table, "--json", "--task-size", "64KiB", "--heartbeat-timeout", "3s"}, args)...)
}

func (s *scene) local(args ...string) string {
	s.Helper()
	return start(s.T, nil, "BUCKETLAKE", args...).output(s.T)
}

func (s *scene) onTwin(command string, args ...string) string {
	s.Helper()
	return s.local(slices.Concat([]string{command, s.twin, "--json"}, args)...)
}

type row struct {
	ID     int64  `parquet:"id"`
	Region string `parquet:"region"`
	Seen   int64  `parquet:"seen"`
	Note   string `parquet:"note"`
	Op     string `parquet:"op"`
}

// batch stores a Parquet file of many row groups and two CSV files. Their rows have few
// keys and two ordering values, so that most of them tie.
func (s *scene) batch(flags ...string) []string {
	changes := func(n int) (rows []row) {
		for range n {
			rows = append(rows, row{s.random.Int64N(600), fmt.Sprint("r", s.random.IntN(2)), s.random.Int64N(2), fmt.Sprint("n", s.random.Uint64()), "UUUUUUUD"[s.random.IntN(8):][:1]})
		}
		return rows
	}
	folder := s.prefix + "/in/" + rand.Text()
	var data bytes.Buffer
	check(s, parquet.Write(&data, changes(3000), parquet.MaxRowsPerRowGroup(300)))
	check(s, s.minio.Store(folder).Put(s.Context(), "b.parquet", data.Bytes(), storage.Condition{}))
	for _, name := range []string{"a.csv", "c.csv"} {
		text := []byte("id,region,seen,note,op\n")
		for _, r := range changes(500) {
			text = fmt.Appendf(text, "%d,%s,%d,%s,%s\n", r.ID, r.Region, r.Seen, r.Note, r.Op)
		}
		check(s, s.minio.Store(folder).Put(s.Context(), name, text, storage.Condition{}))
	}
	return append([]string{s.minio.Location(folder), "--delete-when", "op=D"}, flags...)
}

// kinds has the flags that make each kind of table.
var kinds = map[string][]string{"cow": {"--type", "cow"}, "mor": {"--type", "mor"}, "global": {"--global"}}

func (s *scene) firstBatch(kind string) []string {
	return append(s.batch("--key", "id", "--partition", "region", "--ordering", "seen", "--buckets", "3"), kinds[kind]...)
}

// create gives both tables their first rows, by one machine.
func (s *scene) create(kind string) {
	first := s.firstBatch(kind)
	s.onTwin("load", first...)
	s.local(append([]string{"load", s.table}, first...)...)
}

func (s *scene) wantSameReport(got, want string) {
	s.Helper()
	var fields [2]map[string]any
	for i, report := range []string{got, want} {
		check(s, json.Unmarshal([]byte(report), &fields[i]))
		for _, name := range []string{"instant", "seconds", "requests", "bytes_written", "bytes_read"} {
			delete(fields[i], name)
		}
	}
	if !reflect.DeepEqual(fields[0], fields[1]) {
		s.Errorf("the cluster reports\n%sand one machine\n%s", got, want)
	}
}

func (s *scene) timeline(location string) *timeline.Timeline {
	tbl, err := hoodie.Open(s.Context(), location, nil)
	check(s, err)
	tl, err := timeline.Load(s.Context(), tbl)
	check(s, err)
	return tl
}

// wantTwins wants as many commits and the same rows, for our reader and for hudi-rs, and nothing left behind.
func (s *scene) wantTwins() {
	s.Helper()
	eventually(s.T, s.leftover)
	if got, want := s.timeline(s.table).Commits(), s.timeline(s.twin).Commits(); len(got) != len(want) {
		s.Errorf("the cluster made the commits %v, and one machine %v", got, want)
	}
	rows := func(location string) []string {
		return slices.Sorted(strings.Lines(s.local("scan", location, "--format", "csv", "--columns", "id,region,seen,note")))
	}
	want := rows(s.twin)
	if got := rows(s.table); !slices.Equal(got, want) || len(got) < 100 {
		s.Errorf("the cluster left %d rows, which differ from one machine's %d", len(got), len(want))
	}
	theirs, err := exec.CommandContext(s.Context(), "python", "testdata/hudi_rs_lines.py", s.table).CombinedOutput()
	if got := slices.Sorted(strings.Lines(string(theirs))); err != nil || !slices.Equal(got, want) {
		s.Errorf("hudi-rs finds %d rows, which differ from one machine's %d: %v %.500s", len(got), len(want), err, theirs)
	}
	tabletest.Verify(s, s.store)
}

// leftover names something of an ended job. Only the markers of a rollback stay, until archiving.
func (s *scene) leftover() string {
	h, err := head.Read(s.Context(), s.store)
	if check(s, err); len(h.Pending)+len(h.Undoing) > 0 {
		return fmt.Sprintf("the head has %v and %v", h.Pending, h.Undoing)
	}
	tl := s.timeline(s.table)
	for _, name := range tabletest.Objects(s, s.store, "") {
		f, isData := filegroup.ParseFile(name, 0)
		marked, isMarker := strings.CutPrefix(name, ".hoodie/.temp/")
		own := strings.HasPrefix(name, head.Folder) && name != head.File && name != fieldid.File && !strings.HasPrefix(name, head.Folder+"/probe")
		if isData && !tl.Committed(f.Instant) || isMarker && !tl.RolledBack(marked[:17]) || own || strings.Contains(name, ".heartbeat") {
			return name + " is left"
		}
	}
	for _, in := range tl.Instants() {
		if in.State != timeline.Completed {
			return fmt.Sprint(in, " is left")
		}
	}
	return ""
}

// jobOf returns the workflow that a client has started.
func jobOf(t *testing.T, submitted *process) (id string) {
	eventually(t, func() string {
		_, rest, _ := strings.Cut(submitted.log.String(), "started job ")
		if id, _, _ = strings.Cut(rest, "\n"); id == "" {
			return "no job was started"
		}
		return ""
	})
	return id
}

func (s *server) await(t *testing.T, id string) error {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	return s.GetWorkflow(ctx, id, "").Get(ctx, nil)
}

// sideBySide runs subtests that mostly wait, and so need not be as few as the cores.
func sideBySide(t *testing.T, tests map[string]func(*testing.T)) {
	var all sync.WaitGroup
	slots := make(chan struct{}, 6)
	for name, test := range tests {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			t.Run(name, test)
		})
	}
	all.Wait()
}
