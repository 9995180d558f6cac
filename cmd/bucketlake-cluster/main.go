// Command bucketlake-cluster runs loads and rescales on Temporal workers.
package main

import (
	"os"

	"github.com/bucketlake/bucketlake/internal/cli"
	"github.com/bucketlake/bucketlake/internal/cluster"
)

func main() { os.Exit(cli.Run(cli.ClusterCommand(new(cluster.Temporal)))) }
