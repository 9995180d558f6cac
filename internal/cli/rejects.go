package cli

import (
	"os"
	"path/filepath"
	"strings"
)

// checkRejectsFile refuses a file that is, or would next time be, part of the input.
func checkRejectsFile(name string, inputs []string) error {
	file, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	own, _ := os.Stat(file)
	for _, in := range inputs {
		path, _ := filepath.Abs(in)
		other, _ := os.Stat(path)
		matches, _ := filepath.Match(path, file)
		inFolder := strings.HasPrefix(file, path+string(filepath.Separator)) && !strings.ContainsAny(filepath.Base(file)[:1], "._")
		if matches || inFolder || os.SameFile(own, other) {
			return usagef("--rejects %s is within the input %s; put it elsewhere", name, in)
		}
	}
	return nil
}
