//go:build !linux

package storage

import (
	"errors"
	"os"
)

func setDirect(*os.File, bool) error { return errors.ErrUnsupported }

func mostlyCached(*os.File, int64, int) bool { return true }
