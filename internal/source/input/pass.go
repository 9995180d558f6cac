package input

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"sync"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
)

// MaxSplits bounds the split numbers that a Sink is given.
const MaxSplits = 1 << 24

// errEarlierFailure ends work whose outcome no longer matters. It is never reported,
// as an earlier failure is.
var errEarlierFailure = errors.New("an earlier split failed")

// split is a piece of a source that one worker decodes.
type split struct {
	*source
	number int
	group  int    // of Parquet
	block  block  // of text
	buffer []byte // to give back once block is done with
}

// pass is one run over the input. One goroutine cuts the files into splits in
// order, and workers take them. After a failure, earlier splits still run to
// their end, so the failure reported is always the first in input order.
type pass struct {
	files    []file
	budget   budget
	opts     *Options
	notes    *notes
	styles   *styles
	found    findings
	progress func(bytes int64)
	table    *schema.Schema // nil if there is none yet
	// begin sees each source that is not empty before its splits, in order.
	begin func(s *source) error
	// escapes has a check for each file whose escapes are in doubt, in order.
	escapes []*escapeCheck

	splits  chan split
	buffers chan []byte
	count   int // splits handed out
	// firstWidth is the number of cells in the first file whose columns have no names.
	firstWidth int
	// sampleBytes is as in Input. sampled counts the text that was handed out, and the stored bytes that it took.
	sampleBytes int
	sampled     struct{ text, stored int64 }

	mu       sync.Mutex
	failedAt int
	failure  error
}

func (in *Input) newPass(table *schema.Schema) *pass {
	return &pass{
		files: in.files, budget: in.budget, opts: &in.opts, notes: &in.notes,
		styles: newStyles(in.ReadConfig()), progress: func(int64) {}, table: table,
		sampleBytes: in.sampleBytes, failedAt: math.MaxInt,
	}
}

// run calls newWorker once for each worker, one call at a time.
func (p *pass) run(ctx context.Context, newWorker func() func(split) error) error {
	p.splits = make(chan split)
	p.buffers = make(chan []byte, p.budget.workers+1)
	for range cap(p.buffers) {
		p.buffers <- nil
	}
	var workers sync.WaitGroup
	for range p.budget.workers {
		work := newWorker()
		workers.Go(func() { p.serve(ctx, work) })
	}
	if err := p.feed(ctx); err != nil {
		p.fail(p.count, err)
	}
	close(p.splits)
	workers.Wait()
	if p.failure != nil {
		return p.failure
	}
	for _, check := range p.escapes {
		if err := check.err(); err != nil {
			return err
		}
	}
	return nil
}

// serve runs work on splits until there are no more. After work has failed it is not called
// again, because check stops all later splits.
func (p *pass) serve(ctx context.Context, work func(split) error) {
	for s := range p.splits {
		err := p.check(ctx, s.number)
		if err == nil {
			s.escapes.add(s.block.data)
			err = s.escapes.explain(work(s))
		}
		if err != nil {
			p.fail(s.number, err)
		}
		if s.buffer != nil {
			p.buffers <- s.buffer
		}
		s.release()
	}
}

func (p *pass) fail(split int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if split < p.failedAt {
		p.failedAt, p.failure = split, err
	}
}

// check returns an error if work on a split should stop.
func (p *pass) check(ctx context.Context, split int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if split > p.failedAt {
		return errEarlierFailure
	}
	return ctx.Err()
}

// opening is a source that is being opened ahead of its turn.
type opening struct {
	done   chan struct{}
	source *source
	err    error
}

// feed opens a few files ahead, which hides the latency of a remote store.
func (p *pass) feed(ctx context.Context) error {
	var ahead []*opening
	defer func() {
		for _, o := range ahead {
			<-o.done
			if o.err == nil {
				o.source.release()
			}
		}
	}()
	for i := 0; i < len(p.files) && !p.hasSample(); i++ {
		for len(ahead) < min(2*p.budget.workers, 8, len(p.files)-i) {
			o := &opening{done: make(chan struct{})}
			index := i + len(ahead)
			ahead = append(ahead, o)
			go func() {
				defer close(o.done)
				o.source, o.err = openSource(ctx, &p.files[index], index, p.opts.parquet(), p.progress)
			}()
		}
		o := ahead[0]
		<-o.done
		if err := cmp.Or(p.check(ctx, p.count), o.err); err != nil {
			return err
		}
		if err := p.feedSource(ctx, o.source); err != nil {
			return err
		}
		o.source.release()
		ahead = ahead[1:]
	}
	return nil
}

func (p *pass) hasSample() bool { return p.sampleBytes > 0 && p.sampled.text >= int64(p.sampleBytes) }

func (p *pass) feedSource(ctx context.Context, s *source) error {
	if s.format != formatParquet {
		return p.feedText(ctx, s)
	}
	err := p.begin(s)
	for group, before := 0, int64(0); err == nil && group < s.parquet.RowGroups(); group++ {
		if s.takes(group, before) {
			err = p.send(ctx, split{source: s, group: group})
		}
		before += s.parquet.StoredSize(group)
	}
	return err
}

func (p *pass) feedText(ctx context.Context, s *source) error {
	stream, err := s.stream(p.budget)
	if err != nil {
		return err
	}
	defer stream.Close()
	blocks, err := p.openRows(s, stream)
	if err != nil || blocks == nil {
		return err
	}
	if err := p.begin(s); err != nil {
		return err
	}
	defer func() { p.sampled.stored += s.reported.Load() }()
	for !p.hasSample() {
		buffer := <-p.buffers
		if buffer == nil {
			buffer = make([]byte, p.budget.block)
		}
		b, err := blocks.next(buffer)
		if errors.Is(err, io.EOF) {
			p.buffers <- buffer
			return nil
		}
		if err == nil {
			err = p.send(ctx, split{source: s, block: b, buffer: buffer})
		}
		if err != nil {
			return err
		}
		p.sampled.text += int64(len(b.data))
	}
	return nil
}

func (p *pass) send(ctx context.Context, s split) error {
	if err := p.check(ctx, p.count); err != nil {
		return err
	}
	if p.count == MaxSplits {
		return fault.Unsupported("the input has more than %d row groups and blocks: load it in parts, or raise %s", MaxSplits, option.Memory)
	}
	s.number = p.count
	p.count++
	s.users.Add(1)
	p.splits <- s
	return nil
}
