package input

import (
	"context"
	"slices"

	"github.com/bucketlake/bucketlake/internal/schema"
)

// Declared returns a column as the first Parquet file declares it, or nil if
// there is no such file or column. It reads only that file's footer.
func (in *Input) Declared(ctx context.Context, name string) (*schema.Node, error) {
	i := slices.IndexFunc(in.files, func(f file) bool { return f.format == formatParquet })
	if i < 0 {
		return nil, nil
	}
	s, err := openSource(ctx, &in.files[i], i, func(int64) {})
	if err != nil {
		return nil, err
	}
	defer s.release()
	return s.parquet.Schema().Column(name), nil
}
