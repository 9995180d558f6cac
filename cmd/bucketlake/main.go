// Command bucketlake loads, reads and inspects bucket-indexed Apache Hudi tables.
package main

import (
	"os"

	"github.com/bucketlake/bucketlake/internal/cli"
)

func main() { os.Exit(cli.Main()) }
