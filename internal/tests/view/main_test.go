// These tests hold the Iceberg view to a model of the table, through every kind of operation and
// through kills of its publisher. The judge reads only Iceberg's own files, and none of
// bucketlake's notes in them. With the integration tag it is pyiceberg.
package view_test

import (
	"testing"

	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
)

func TestMain(m *testing.M) {
	tabletest.PublishInBackground()
	m.Run()
}
