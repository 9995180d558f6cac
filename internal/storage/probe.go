package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
)

const wrongVersion Version = `"00000000000000000000000000000000"`

// probes are the conditions that an existing object must fail.
var probes = [...]struct {
	header string
	cond   Condition
}{
	{"If-None-Match", Condition{Absent: true}},
	{"If-Match", Condition{Match: wrongVersion}},
}

// CheckConditions fails with [fault.ErrUnsupported] if s ignores or refuses the conditions
// of Put, or fails one that holds. After any other error, that is not known.
//
// It creates the object name, which nobody may delete while a check runs. Once that exists, a check
// is two rejected Puts. A process's first check in a bucket adds a Get beside those, and then a Put that
// succeeds. Beside those it finds out the answer of [MatchNeedsObject]. Any number may run at once.
func CheckConditions(ctx context.Context, s Store, name string) error {
	bucket, ok := s.(*s3Store)
	if !ok || bucket.link.matchWorks.Load() {
		return checkWrongConditions(ctx, s, name)
	}
	trying := parallel.Start(func() error {
		bucket.tryMatchOnMissing(ctx, AbsentProbe(name))
		return nil
	})
	defer func() { _ = trying.Wait() }()
	var version Version
	reading := parallel.Start(func() (err error) {
		_, version, err = s.Get(ctx, name)
		return err
	})
	err := checkWrongConditions(ctx, s, name)
	unread := reading.Wait() != nil || version == ""
	if err != nil {
		return err
	}
	// One success is proof. A failure may only mean that another check has written the object.
	if unread || putProbe(ctx, s, name, Condition{Match: version}) != nil {
		if err := bucket.checkRightCondition(ctx, name); err != nil {
			return err
		}
	}
	bucket.link.matchWorks.Store(true)
	return nil
}

// AbsentProbe names the second object of [CheckConditions]. Only a store that lets a Match pass on a missing object gets it.
func AbsentProbe(name string) string { return name + "-absent" }

// MatchNeedsObject reports whether s is known to fail a Match if there is no such object. MinIO stores the object.
func MatchNeedsObject(s Store) bool {
	if bucket, ok := s.(*s3Store); ok {
		return bucket.link.matchNeedsObject.Load()
	}
	return !s.Remote()
}

// tryMatchOnMissing reports no failure, as the answer only saves requests. The Get must follow
// the Put: that also fails if this or another process has created the object by an earlier try.
func (s *s3Store) tryMatchOnMissing(ctx context.Context, name string) {
	if err := s.Put(ctx, name, probeContent(), Condition{Match: wrongVersion}); !errors.Is(err, ErrPrecondition) {
		return
	}
	if _, _, err := s.Get(ctx, name); errors.Is(err, fs.ErrNotExist) {
		s.link.matchNeedsObject.Store(true)
	}
}

// unfit refuses a store for what it does with a condition.
func unfit(s Store, does string) error {
	return fault.Unsupported("the store at %s %s, so it cannot keep writers apart: if only one writer runs at a time, set %s",
		s.URL(), does, fault.Option("table.Settings.SingleWriter"))
}

func checkWrongConditions(ctx context.Context, s Store, name string) error {
	// A Put that passes in the first round proves nothing: the object may be missing,
	// and then MinIO lets even a Match pass.
	var exists, refused bool
	for _, err := range probe(ctx, s, name) {
		switch {
		case err == nil:
			exists = true
		case refusal(err):
			refused = true
		case !errors.Is(err, ErrPrecondition):
			return fmt.Errorf("check conditional writes: %w", err)
		}
	}
	if !exists && !refused {
		return nil
	}
	if !exists {
		// If this is refused too, the conditions were not the reason.
		if err := s.Put(ctx, name, probeContent(), Condition{}); err != nil {
			return fmt.Errorf("check conditional writes: %w", err)
		}
	}

	var failure error
	for i, err := range probe(ctx, s, name) {
		switch {
		case err == nil:
			return unfit(s, "ignores "+probes[i].header+" on writes")
		case refusal(err):
			return fmt.Errorf("%w (%w)", unfit(s, "refuses "+probes[i].header+" on writes"), err)
		case !errors.Is(err, ErrPrecondition):
			failure = fmt.Errorf("check conditional writes: %w", err)
		}
	}
	return failure
}

func probe(ctx context.Context, s Store, name string) (errs [len(probes)]error) {
	var wg sync.WaitGroup
	for i, p := range probes {
		wg.Go(func() { errs[i] = putProbe(ctx, s, name, p.cond) })
	}
	wg.Wait()
	return errs
}

// putProbe repeats a Put whose reply was lost, since only the reply says what the store made of the condition.
func putProbe(ctx context.Context, s Store, name string, cond Condition) (err error) {
	const tries = 20
	for range tries {
		if err = s.Put(ctx, name, probeContent(), cond); !errors.Is(err, ErrOvertaken) {
			break
		}
	}
	return err
}

// checkRightCondition proves that If-Match can succeed. Some releases of Ceph fail it whenever the ETag has
// its quotes. For those the quotes are left out from then on, once that is proved to keep writers apart.
func (s *s3Store) checkRightCondition(ctx context.Context, name string) error {
	if works, err := s.matches(ctx, name, func(v Version) Version { return v }); works || err != nil {
		return err
	}
	works, err := s.matches(ctx, name, Version.bare)
	if err != nil && !refusal(err) {
		return err
	}
	if works {
		switch err := putProbe(ctx, s, name, Condition{Match: wrongVersion.bare()}); {
		case errors.Is(err, ErrPrecondition):
			s.link.bareTags.Store(true)
			return nil
		case err != nil:
			return fmt.Errorf("check conditional writes: %w", err)
		}
	}
	return unfit(s, "fails a write whose If-Match is right")
}

// matches reports whether a Put succeeds on the condition of the object's version, as spell gives it.
func (s *s3Store) matches(ctx context.Context, name string, spell func(Version) Version) (bool, error) {
	// One failure proves nothing, even if the version stays: it may have met a write that then failed too.
	const proof = 3
	var failedWith Version
	for failures := 0; failures < proof; failures++ {
		_, version, err := s.Get(ctx, name)
		if err == nil && version == "" {
			return false, unfit(s, "gives no ETag")
		}
		if err == nil {
			err = putProbe(ctx, s, name, Condition{Match: spell(version)})
		}
		if err == nil {
			return true, nil
		} else if !errors.Is(err, ErrPrecondition) {
			return false, fmt.Errorf("check conditional writes: %w", err)
		}
		if version != failedWith { // another check has written it
			failedWith = version
			failures = 0
		}
		if err := backoff.SleepAbout(ctx, s.timing.Pause); err != nil {
			return false, err
		}
	}
	return false, nil
}

// probeContent never repeats: after a lost reply, Put takes equal content for
// its own success.
func probeContent() []byte { return []byte(rand.Text() + "\n") }

// refusal reports whether err may be a store's way to say that it has no
// conditional writes.
func refusal(err error) bool {
	switch errorStatus(err) {
	case http.StatusNotImplemented, http.StatusMethodNotAllowed:
		return true
	case http.StatusBadRequest:
		code := errorCode(err)
		return code != "RequestTimeout" && code != "IncompleteBody" && code != "ExpiredToken"
	}
	return errors.Is(err, errors.ErrUnsupported)
}
