// Command floor does the least that a rewrite of a table can cost: on all cores,
// it reads every page of the given files, decompresses it, compresses it again
// with the same codec, and writes it with direct I/O and syncs it. It decodes no value.
//
//	floor OUTPUT-FOLDER FILE...
//
// It prints the number of rows in the pages that it went through, and then
// "direct", or "cached" if the file system refused direct I/O.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/rows/parquet"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: floor OUTPUT-FOLDER FILE...")
		os.Exit(2)
	}
	rows, cached, err := rewriteAll(os.Args[1], os.Args[2:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
	how := "direct"
	if cached {
		how = "cached"
	}
	fmt.Println(rows, how)
}

func rewriteAll(folder string, files []string) (_ int64, cached bool, _ error) {
	if err := os.Mkdir(folder, 0o777); err != nil {
		return 0, false, err
	}
	var next, rows atomic.Int64
	var g errgroup.Group
	// Several to a core, so that none idles while the disk is waited for.
	workers := make([]worker, 4*runtime.GOMAXPROCS(0))
	for i := range workers {
		w := &workers[i]
		w.out = newOutput()
		g.Go(func() error {
			for i := int(next.Add(1)) - 1; i < len(files); i = int(next.Add(1)) - 1 {
				n, err := w.rewrite(filepath.Join(folder, strconv.Itoa(i)), files[i])
				if err != nil {
					return err
				}
				rows.Add(n)
			}
			return nil
		})
	}
	err := g.Wait()
	return rows.Load(), slices.ContainsFunc(workers, func(w worker) bool { return w.out.cached }), err
}

type worker struct {
	pages parquet.Recompressor
	out   *output
}

func (w *worker) rewrite(to, from string) (int64, error) {
	in, err := os.Open(from)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return 0, err
	}
	file, err := parquet.Open(in, info.Size(), from)
	if err != nil {
		return 0, err
	}
	if err := w.out.create(to); err != nil {
		return 0, err
	}
	rows, err := w.pages.Recompress(w.out, file)
	return rows, errors.Join(err, w.out.close())
}
