package storage

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// logPause is the least time between two lines about one bucket.
const logPause = 30 * time.Second

// link is what the process has learned about one bucket. All stores in the bucket share it,
// as they share the bucket's limits and its outages.
type link struct {
	gate   gate
	hedges atomic.Int32
	// matchWorks is set once [CheckConditions] has seen If-Match succeed, and bareTags if it does so only without quotes.
	matchWorks, bareTags atomic.Bool
	// matchNeedsObject is set once it has seen If-Match fail on a missing object.
	matchNeedsObject atomic.Bool

	mu       sync.Mutex
	answered bool
	// slowest has, for each kind, the time of a recent slow request that succeeded. It fades with each faster one.
	slowest [len(requestNames)]time.Duration
	// failingSince starts the latest run of failures with no final answer among them, and
	// lastFailure ends it. It is zero once such an answer has come.
	failingSince, lastFailure time.Time
	// stalled has the calls that have been failing for a while, and are still being tried.
	stalled map[*call]stall
	// unlogged counts the failures since loggedAt.
	unlogged int
	loggedAt time.Time
}

type stall struct {
	key   string
	since time.Time
	cause error
}

// linkKey names a bucket. A client of the program's own may reach it in any way, so it has links of its own.
type linkKey struct {
	client                   weak.Pointer[s3.Client]
	endpoint, region, bucket string
}

var links sync.Map

// linkTo takes nil for a client that was made from the SDK's settings.
func linkTo(own *s3.Client, options s3.Options, bucket string) *link {
	key := linkKey{weak.Make(own), aws.ToString(options.BaseEndpoint), options.Region, bucket}
	found, known := links.LoadOrStore(key, &link{stalled: make(map[*call]stall)})
	if !known && own != nil {
		runtime.AddCleanup(own, func(key linkKey) { links.Delete(key) }, key)
	}
	return found.(*link)
}

func (l *link) noteAnswer(isFinal bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answered = true
	if isFinal {
		l.failingSince = time.Time{}
	}
}

func (l *link) hasAnswered() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.answered
}

func (l *link) notePace(kind requestKind, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slowest[kind] = max(took, l.slowest[kind]*7/8)
}

// pace returns a multiple of the time that slow requests have been taking, and no less than least.
func (l *link) pace(kind requestKind, times int, least time.Duration) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(time.Duration(times)*l.slowest[kind], least)
}

// noteFailure takes the time since which a call has been failing. It returns the start of the bucket's
// outage if that is earlier, so that the calls of one task do not each wait out the same outage.
func (s *s3Store) noteFailure(c *call, since time.Time, cause error) time.Time {
	l := s.link
	now := time.Now()
	l.mu.Lock()
	// While anything is being tried, failures are no further apart than this.
	if l.failingSince.IsZero() || now.Sub(l.lastFailure) > 2*mostStalls*s.timing.Stall {
		l.failingSince = now
	}
	l.lastFailure = now
	if l.failingSince.Before(since) {
		since = l.failingSince
	}
	if now.Sub(since) >= s.timing.Stall {
		l.stalled[c] = stall{s.prefix + c.name, since, cause}
	}
	l.unlogged++
	failures := l.unlogged
	due := now.Sub(l.loggedAt) >= logPause
	if due {
		l.unlogged = 0
		l.loggedAt = now
	}
	l.mu.Unlock()
	if due {
		s.logger.Warn("requests to S3 fail, and are tried again", "location", s.URL(), "failures", failures, "error", cause)
	}
	return since
}

// forget is for a call that has ended.
func (l *link) forget(c *call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.stalled, c)
}

// Stalled returns why a call for one of the store's objects has been failing for seconds, and is still
// being tried. It returns nil if there is none. The call may be another store's for the same folder.
func Stalled(store Store) error {
	s, ok := store.(*s3Store)
	if !ok {
		return nil
	}
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	for _, found := range s.link.stalled {
		if strings.HasPrefix(found.key, s.prefix) {
			return fmt.Errorf("S3 has been failing for %v: %w", time.Since(found.since).Round(time.Second), found.cause)
		}
	}
	return nil
}
