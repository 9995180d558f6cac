//go:build unix

// Command stream measures `bucketlake stream` against a PostgreSQL of its own: the
// first copy beside COPY TO, a backlog beside pg_recvlogical, the lag under a steady
// load, whether a long run stays level, verify beside COPY TO, and a copy that is
// killed. It exits with 1 if a target is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bucketlake/bucketlake/internal/testutil/pgtest"
)

var (
	program = flag.String("bucketlake", "bin/bucketlake", "the `program` to measure")
	only    = flag.String("only", "copy,apply,lag", "the `parts` to run: copy, apply, lag, soak, verify and resume")
	lake    = flag.String("lake", "", "the folder or s3:// `prefix` for tables (default a temporary folder)")
	rows    = flag.Int("rows", 0, "rows in the source table (default 2 million; 5 with verify, and 20 with resume)")
	backlog = flag.Int("backlog", 1_000_000, "changes in a backlog")
	rounds  = flag.Int("rounds", 3, "how often copy and apply are timed; the median counts")
	rate    = flag.Int("rate", 5000, "changes a second for lag, soak and verify")
	lagTime = flag.Duration("lag", time.Minute, "how long lag runs")
	soak    = flag.Duration("soak", 30*time.Minute, "how long soak runs")
	runs    = flag.Int("runs", 20, "how often verify compares a good mirror")

	keepHistory = flag.Duration("keep-history", 24*time.Hour, "the table's setting for lag and soak")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if *rows == 0 {
		for part := range strings.SplitSeq(*only, ",") {
			*rows = max(*rows, 2_000_000, map[string]int{"verify": 5_000_000, "resume": 20_000_000}[part])
		}
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "stream-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := pgtest.Start("shared_buffers=1GB", "max_wal_size=4GB")
	if err != nil {
		return err
	}
	defer server.Close()
	b := &bench{server: server, dir: dir}
	parts := map[string]func(context.Context) error{
		"copy": b.copy, "apply": b.apply, "lag": b.lag, "soak": b.soak, "verify": b.verify, "resume": b.resume,
	}
	if err := b.fill(ctx); err != nil {
		return err
	}
	for name := range strings.SplitSeq(*only, ",") {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q", name)
		}
		if err := parts[name](ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if b.missed {
		return errors.New("a target was missed")
	}
	return nil
}

func (b *bench) judge(met bool, format string, args ...any) {
	verdict := "met"
	if !met {
		b.missed = true
		verdict = "MISSED"
	}
	fmt.Printf("  %s: %s\n", fmt.Sprintf(format, args...), verdict)
}

func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[min(int(q*float64(len(values))), len(values)-1)]
}

func median(values []float64) float64 { return quantile(values, 0.5) }
