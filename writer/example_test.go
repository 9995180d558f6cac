package writer_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

func ExampleUpsert() {
	type Order struct {
		ID        int64
		Region    string
		UpdatedAt time.Time
		Status    string
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "orders")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	columns, err := record.SchemaOf[Order]()
	if err != nil {
		panic(err)
	}
	w, err := writer.Create(ctx, dir, columns, table.Layout{Key: []string{"id"}, Partition: []string{"region"}, Ordering: "updated_at"}, nil)
	if err != nil {
		panic(err)
	}
	noon := time.Date(2024, 1, 15, 12, 0, 0, 0, time.UTC)
	res, err := writer.Upsert(ctx, w, []Order{
		{1, "eu", noon, "paid"},
		{1, "eu", noon.Add(-time.Hour), "new"}, // comes late, and loses
	})
	if err != nil {
		panic(err)
	}
	order, err := reader.Get[Order](ctx, w.Reader(), Order{ID: 1, Region: "eu"})
	fmt.Println(res.Inserted, res.Stale, order.Status, err)
	// Output: 1 1 paid <nil>
}
