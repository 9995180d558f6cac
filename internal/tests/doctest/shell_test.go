package doctest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/bucketlake/bucketlake/internal/cli"
	"github.com/bucketlake/bucketlake/internal/cluster"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/timeline"
)

var programs = map[string]func() *cobra.Command{
	"bucketlake":         cli.Command,
	"bucketlake-cluster": func() *cobra.Command { return cli.ClusterCommand(new(cluster.Temporal)) },
}

// passedOver are the other programs that the docs use, and that are not run.
var passedOver = []string{"git", "run.sh", "sha256sum", "tar"}

// shell interprets scripts in a folder of sample files. It starts no process: our
// programs run in this one. It must be made in a synctest bubble, whose clock lets
// commits have the instants that the docs show.
type shell struct {
	t      *testing.T
	runner *interp.Runner

	mu      sync.Mutex
	output  strings.Builder
	skipped bool // whether a command of the last script was not run
}

const (
	sampleFiles = "internal/tests/doctest/testdata/files"
	setupScript = "internal/tests/doctest/testdata/setup.sh"
)

// newShell returns a shell that is set up for a page or a command.
func newShell(t *testing.T, subject string) *shell {
	dir := t.TempDir()
	switch {
	case subject == "README.md": // its commands run in a clone, as they are
		tabletest.Check(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(filepath.Join(repository, "examples"))))
	case strings.HasPrefix(subject, "docs/start/"): // a walk-through starts from nothing
	default:
		tabletest.Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(repository, sampleFiles))))
	}
	t.Chdir(dir)
	t.Setenv("TMPDIR", t.TempDir())
	s := &shell{t: t}
	var err error
	s.runner, err = interp.New(
		interp.Env(expand.ListEnviron("HOME=/home/user", "subject="+subject)), interp.StdIO(nil, s, s), interp.Params("-eu", "-o", "pipefail"),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return s.exec }), interp.OpenHandler(openInside),
	)
	tabletest.Check(t, err)
	if output, err := s.run(read(t, setupScript)); err != nil {
		t.Fatalf("%s: %v\n%s", setupScript, err, output)
	}
	return s
}

func (s *shell) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.output.Write(p)
}

// run returns what the script wrote to standard output and error, until a command failed.
func (s *shell) run(script string) (string, error) {
	s.output.Reset()
	s.skipped = false
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return "", err
	}
	for _, statement := range file.Stmts {
		if err := s.runner.Run(s.t.Context(), statement); err != nil {
			return s.output.String(), fmt.Errorf("%s: %w", script[statement.Pos().Offset():statement.End().Offset()], err)
		}
	}
	return s.output.String(), nil
}

// openInside discards what is written outside the working folder.
func openInside(ctx context.Context, path string, flag int, perm os.FileMode) (io.ReadWriteCloser, error) {
	if !filepath.IsLocal(path) {
		return os.OpenFile(os.DevNull, os.O_RDWR, 0)
	}
	return interp.DefaultOpenHandler()(ctx, path, flag, perm)
}

func (s *shell) exec(ctx context.Context, args []string) error {
	if len(args) > 2 && args[0] == "go" && args[1] == "run" && strings.HasPrefix(args[2], "./cmd/") {
		args = args[2:]
	}
	switch name := filepath.Base(args[0]); {
	case programs[name] != nil:
		return s.execOurs(ctx, programs[name](), args[1:])
	case name == "at":
		return advanceClock(args[1])
	case name == "cat":
		return cat(interp.HandlerCtx(ctx), args[1:])
	case name == "mkdir":
		return mkdir(interp.HandlerCtx(ctx).Dir, args[1:])
	case name == "go":
		return errors.Join(s.skip(), checkPackages(args[1:]))
	case name == "make":
		return errors.Join(s.skip(), checkTargets(read(s.t, "Makefile"), args[1:]))
	case slices.Contains(passedOver, name):
		return s.skip()
	default:
		return fmt.Errorf("%s is unknown: define a function in its place in the setup, or add it to passedOver", name)
	}
}

func (s *shell) skip() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.skipped = true
	return nil
}

func (s *shell) execOurs(ctx context.Context, root *cobra.Command, args []string) error {
	if !standsAlone(root.Name(), args) {
		_ = s.skip()
		disarm(root)
	}
	stdio := interp.HandlerCtx(ctx)
	root.SetArgs(append([]string{}, args...)) // nil would mean the test's own
	root.SetIn(strings.NewReader(""))
	if stdio.Stdin != nil {
		root.SetIn(stdio.Stdin)
	}
	root.SetOut(stdio.Stdout)
	root.SetErr(stdio.Stderr)
	if code := cli.Execute(ctx, root); code != 0 {
		return interp.ExitStatus(code)
	}
	return nil
}

// reachesOut matches an argument that leads to a server, or out of the working folder.
var reachesOut = regexp.MustCompile(`://|(^|=)(/|\.\./)|^--(glue|rest|config|listen)\b`)

// standsAlone reports whether a command line needs no server, and soon ends.
func standsAlone(program string, args []string) bool {
	endless := slices.Contains(args, "stream") && !slices.Contains(args, "--once")
	return program == "bucketlake" && !endless && !slices.Contains(args, "bench") && !slices.ContainsFunc(args, reachesOut.MatchString)
}

// disarm makes commands check their flags and arguments, and do no more.
func disarm(cmd *cobra.Command) {
	if cmd.Runnable() {
		cmd.RunE, cmd.PostRunE = func(*cobra.Command, []string) error { return nil }, nil
	}
	for _, sub := range cmd.Commands() {
		disarm(sub)
	}
}

func advanceClock(to string) error {
	instant, err := timeline.ParseMoment(to)
	if err != nil {
		return err
	}
	then, err := timeline.ParseTime(instant)
	time.Sleep(time.Until(then))
	return err
}

// cat prints the named files, or standard input if there are none.
func cat(shell interp.HandlerContext, names []string) error {
	if len(names) == 0 {
		_, err := io.Copy(shell.Stdout, shell.Stdin)
		return err
	}
	for _, name := range names {
		text, err := os.ReadFile(filepath.Join(shell.Dir, name))
		if err != nil {
			return err
		}
		if _, err := shell.Stdout.Write(text); err != nil {
			return err
		}
	}
	return nil
}

func mkdir(parent string, names []string) error {
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("%s is outside the working folder", name)
		}
		if err := os.Mkdir(filepath.Join(parent, name), 0o777); err != nil {
			return err
		}
	}
	return nil
}

func checkPackages(args []string) error {
	for _, arg := range args {
		if strings.HasPrefix(arg, "./") {
			if _, err := os.Stat(filepath.Join(repository, strings.TrimSuffix(arg, "..."))); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkTargets(makefile string, args []string) error {
	for _, arg := range args {
		if !strings.ContainsRune(arg, '=') && !strings.Contains(makefile, "\n"+arg+":") {
			return fmt.Errorf("the Makefile has no target %s", arg)
		}
	}
	return nil
}
