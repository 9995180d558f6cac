package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is set by the linker in `make dist`.
var version string

// describeBuild falls back on the module's version, which go build and go install
// take from the tag or the commit.
func describeBuild() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s (%s, %s/%s)", cmp.Or(version, module, "devel"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
