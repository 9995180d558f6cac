package writer_test

import (
	"context"
	"fmt"
	"os"

	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "orders")
	exitOn(err)
	defer os.RemoveAll(dir)

	type Order struct {
		ID, Version int64
		Status      string
	}
	columns, err := record.SchemaOf[Order]()
	exitOn(err)
	w, err := writer.Create(ctx, dir, columns, table.Layout{Key: []string{"id"}, Ordering: "version"}, nil)
	exitOn(err)
	defer w.Close(ctx) // waits until the Iceberg view has the last commit
	_, err = writer.Upsert(ctx, w, []Order{{1042, 2, "paid"}})
	exitOn(err)
	_, err = writer.Upsert(ctx, w, []Order{{1042, 1, "new"}}) // comes late, and loses
	exitOn(err)
	order, err := reader.Get[Order](ctx, w.Reader(), Order{ID: 1042})
	fmt.Println(order.Status, err)
	// Output: paid <nil>
}
