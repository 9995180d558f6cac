// Command delayed is the bucketlake command with time added to each request to a
// store, as if that were farther away. A proxy would do the same, but at a cost
// to the cores that are being timed.
//
//	delayed 30ms load s3://bucket/table rows.parquet
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/bucketlake/bucketlake/internal/cli"
	"github.com/bucketlake/bucketlake/internal/storage"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: delayed DURATION COMMAND...")
		os.Exit(2)
	}
	delay, err := time.ParseDuration(os.Args[1])
	if err != nil {
		fmt.Fprintln(os.Stderr, "delayed:", err)
		os.Exit(2)
	}
	root := cli.Command()
	root.SetArgs(os.Args[2:])
	os.Exit(cli.Execute(storage.WithDelay(context.Background(), delay), root))
}
