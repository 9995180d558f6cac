package clean_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/writer"
)

func TestADryRunNamesWhatADeadWriterHeldBack(t *testing.T) {
	withTable(t, func(f fixture) {
		f.upsert("eu", 1)
		died := false
		dying := fixture{f.T, storagetest.Intercept(f.store, func(c storagetest.Call, do func() error) error {
			if !died && c.Op == "get" && c.Name == ".hoodie/lock" {
				f.upsert("eu", 2)
				died = true
			}
			if died {
				return errors.New("the writer has died")
			}
			return do()
		})}
		if _, err := writer.Upsert(f.Context(), dying.writer(), []item{{1, "us", 1}}); err == nil {
			f.Fatal("the write outlived its store")
		}
		time.Sleep(history + time.Second)

		before := tabletest.Objects(f, f.store, "")
		preview, err := clean.Preview(f.Context(), tabletest.EngineLike(f.session()))
		check(f, err)
		if !slices.Equal(before, tabletest.Objects(f, f.store, "")) {
			f.Error("the dry run has written")
		}
		res := f.clean()
		after := tabletest.Objects(f, f.store, "")
		gone := slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) || strings.HasPrefix(name, ".hoodie") })
		if len(gone) != 2 || !slices.Equal(gone, preview.Paths()) || !slices.Equal(preview.RolledBack, res.RolledBack) || preview.KeptFrom != res.KeptFrom {
			f.Errorf("the dry run gave %+v, and the run %+v, which deleted %q", preview, res, gone)
		}
	})
}
