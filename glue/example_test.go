package glue_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/bucketlake/bucketlake/glue"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "orders")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	schema, err := record.ParseSchema("id BIGINT, amount DECIMAL(12,2)")
	if err != nil {
		log.Panic(err)
	}

	w, err := writer.Create(ctx, dir, schema, table.Layout{Key: []string{"id"}}, nil)
	if err != nil {
		log.Panic(err)
	}
	defer w.Close(ctx)

	scripts, err := glue.DDL(ctx, w.Reader(), glue.Name{Database: "shop", Table: "orders"}, "trino")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(scripts[0].Statements[0])
	// Output: SELECT * FROM iceberg."shop"."orders_iceberg" LIMIT 10
}
