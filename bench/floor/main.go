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
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/storage"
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
	ctx, cores, out := context.Background(), runtime.GOMAXPROCS(0), storage.NewDisk(folder)
	// Several to a core, so that none idles while a file is synced.
	workers := 4 * cores
	buffers := storage.NewBuffers(memory.DirectBuffers(memory.DefaultBudget, workers/2), workers)
	var next, rows atomic.Int64
	var refused atomic.Bool
	var g errgroup.Group
	for range workers {
		g.Go(func() error {
			var pages parquet.Recompressor
			for i := int(next.Add(1)) - 1; i < len(files); i = int(next.Add(1)) - 1 {
				upload, err := out.Create(ctx, strconv.Itoa(i))
				if err != nil {
					return err
				}
				buffers.Lend(upload)
				refused.CompareAndSwap(false, !storage.Buffered(upload))
				n, err := rewrite(upload, files[i], &pages)
				if err != nil {
					return err
				}
				rows.Add(n)
			}
			return nil
		})
	}
	err := g.Wait()
	return rows.Load(), refused.Load(), err
}

func rewrite(to storage.Upload, from string, pages *parquet.Recompressor) (int64, error) {
	defer to.Abort()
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
	rows, err := pages.Recompress(to, file)
	if err != nil {
		return 0, err
	}
	return rows, to.Commit()
}
