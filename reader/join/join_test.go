package join_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/reader/join"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

var check = tabletest.Check

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Both tables have these columns.
const columns = "k BIGINT, tag STRING, id BIGINT, part STRING, pad STRING, list ARRAY<INT>"

type row struct {
	K    *int64
	Tag  string
	ID   int64
	Part string
	Pad  string
	List []int32
}

type joined struct {
	K         *int64
	ID        *int64
	RightID   *int64
	List      []int32
	RightList []int32
}

func (j joined) String() string {
	text := func(n *int64) string {
		if n == nil {
			return "null"
		}
		return fmt.Sprint(*n)
	}
	return fmt.Sprint(text(j.K), " ", text(j.ID), " ", text(j.RightID), j.List, j.RightList)
}

func layout(buckets int, bucketBy ...string) table.Layout {
	return table.Layout{Key: []string{"k", "tag", "id"}, BucketBy: bucketBy, Partition: []string{"part"}, Buckets: buckets}
}

// load writes the rows in two commits, the second of which repeats some.
func load(t *testing.T, sql string, l table.Layout, rows []row) *reader.Reader {
	t.Helper()
	w, err := writer.Create(t.Context(), "", tabletest.Schema(t, sql), l, &writer.Options{Storage: *tabletest.In(storage.NewMemory())})
	check(t, err)
	for _, part := range [][]row{rows[:len(rows)*2/3], rows[len(rows)/2:]} {
		_, err = writer.Upsert(t.Context(), w, part)
		check(t, err)
	}
	return w.Reader()
}

func randomRows(random *rand.Rand, n int, keys int64) []row {
	rows := make([]row, n)
	for i := range rows {
		rows[i] = row{K: new(random.Int64N(keys) - keys/3), Tag: "xy"[random.IntN(2):][:1], ID: int64(i), Part: "abc"[random.IntN(3):][:1], List: []int32{int32(i), 7}[:random.IntN(3)]}
		if random.IntN(10) == 0 {
			rows[i].K = nil
		}
	}
	return rows
}

func nestedLoops(how join.Kind, lefts, rights []row, byTag bool) (lines []string) {
	matched := make([]bool, len(rights))
	for _, l := range lefts {
		before := len(lines)
		for i, r := range rights {
			if l.K != nil && r.K != nil && *l.K == *r.K && (!byTag || l.Tag == r.Tag) {
				matched[i], lines = true, append(lines, joined{l.K, &l.ID, &r.ID, l.List, r.List}.String())
			}
		}
		if len(lines) == before && how != join.Inner {
			lines = append(lines, joined{K: l.K, ID: &l.ID, List: l.List}.String())
		}
	}
	for i, r := range rights {
		if !matched[i] && how == join.Full {
			lines = append(lines, joined{K: r.K, RightID: &r.ID, RightList: r.List}.String())
		}
	}
	slices.Sort(lines)
	return lines
}

func run(t *testing.T, q join.Query, want []string) *join.Plan {
	t.Helper()
	q.SpillDir = t.TempDir()
	plan, err := join.NewPlan(t.Context(), q)
	check(t, err)
	var got []string
	for j, err := range join.Rows[joined](t.Context(), plan) {
		check(t, err)
		got = append(got, j.String())
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("the %s %s join gave %d rows, want %d:\n%.300q\n%.300q", plan.Explain().Strategy, q.How, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
	if left, _ := os.ReadDir(q.SpillDir); len(left) > 0 {
		t.Errorf("spills are left: %v", left)
	}
	return plan
}

func TestAJoinEqualsNestedLoops(t *testing.T) {
	for seed := uint64(0); seed < 24; seed += testenv.Pick[uint64](t, 5, 1) {
		random := rand.New(rand.NewPCG(seed, 0))
		keys := int64(2) << random.IntN(7)
		lefts, rights := randomRows(random, random.IntN(200), keys), randomRows(random, random.IntN(200), keys)
		bucketBy, on := []string{"k"}, [][]string{{"k"}, {"tag", "k"}}[seed%2]
		if seed%4 == 1 {
			bucketBy = []string{"k", "tag"}
		}
		var readers [2]*reader.Reader
		for i, rows := range [][]row{lefts, rights} {
			l := layout(3<<random.IntN(3), bucketBy...)
			l.Hash = []table.Hash{table.HudiHash, table.Hive1Hash, table.Hive2Hash, table.SparkHash}[seed/6]
			l.Type = []table.Type{table.CopyOnWrite, table.MergeOnRead}[random.IntN(2)]
			if seed%6 == 5 { // so that it takes a shuffle
				l.Buckets = 3 + i
			}
			readers[i] = load(t, columns, l, rows)
		}
		for _, how := range []join.Kind{join.Inner, join.Left, join.Full} {
			q := join.Query{Left: join.Side{Reader: readers[0], On: on}, Right: join.Side{Reader: readers[1], On: on}, How: how, AllowShuffle: seed%6 == 5}
			plan := run(t, q, nestedLoops(how, lefts, rights, len(on) > 1))
			if shuffled := plan.Shuffled() > 0; shuffled != q.AllowShuffle {
				t.Errorf("seed %d: %d bytes were shuffled", seed, plan.Shuffled())
			}
		}
	}
}

func TestIcebergsBucketsLineUpAcrossWidths(t *testing.T) {
	rows := slices.DeleteFunc(randomRows(rand.New(rand.NewPCG(1, 1)), 200, 50), func(r row) bool { return r.K == nil })
	side := func(columns string, buckets int, bucketBy string) join.Side {
		l := layout(buckets, bucketBy)
		l.Hash = table.IcebergHash
		return join.Side{Reader: load(t, columns, l, rows), On: []string{"k", "tag"}}
	}
	q := join.Query{Left: side(columns, 6, "k"), Right: side(strings.Replace(columns, "k BIGINT", "k INT", 1), 3, "k"), How: join.Left}
	run(t, q, nestedLoops(join.Left, rows, rows, true))

	q.Left, q.Right = side(columns, 6, "id"), side(columns, 6, "id")
	_, err := join.NewPlan(t.Context(), q)
	mismatch, ok := errors.AsType[*join.MismatchError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	q.Left.Reader = load(t, columns, mismatch.Copy.Layout, rows)
	q.Right.Reader = q.Left.Reader
	run(t, q, nestedLoops(join.Left, rows, rows, true))
}

func TestBucketsThatPassTheBudgetAreMergedAndHotKeysSpill(t *testing.T) {
	for _, c := range []struct {
		name      string
		pad       func(*rand.Rand) string
		hot, cold int
		strategy  join.Strategy
	}{
		{"large files", noise, 0, 1, join.SortMergeBucket},
		{"files that turn out large", func(*rand.Rand) string { return strings.Repeat("x", 8<<10) }, 1, 0, join.BucketMap},
	} {
		t.Run(c.name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 1))
			sides := [2][]row{randomRows(random, 1500, 3000), randomRows(random, 1500, 3000)}
			for i := range 1500 {
				sides[0][i].Pad, sides[1][i].Pad = c.pad(random), c.pad(random)
				if i < 800 {
					sides[c.hot][i].K, sides[c.cold][i%3].K = new(int64(5)), new(int64(5))
				}
			}
			l, r := load(t, columns, layout(1, "k"), sides[0]), load(t, columns, layout(1, "k"), sides[1])
			for _, how := range []join.Kind{join.Inner, join.Full} {
				q := join.Query{Left: join.Side{Reader: l, On: []string{"k"}}, Right: join.Side{Reader: r, On: []string{"k"}}, How: how, Memory: 16 << 20}
				if plan := run(t, q, nestedLoops(how, sides[0], sides[1], false)); plan.Explain().Strategy != c.strategy {
					t.Errorf("the plan is %+v", plan.Explain())
				}
			}
		})
	}
}

func noise(random *rand.Rand) string {
	var text []byte
	for len(text) < 8<<10 {
		text = strconv.AppendUint(text, random.Uint64(), 36)
	}
	return string(text)
}

func TestColumnsAndFiltersApplyToEachSide(t *testing.T) {
	rows := []row{{K: new(int64(1)), Tag: "x", ID: 1, Part: "a"}, {K: new(int64(1)), Tag: "x", ID: 2, Part: "b"}, {K: new(int64(2)), Tag: "x", ID: 3, Part: "a"}}
	r := load(t, columns, layout(8, "k"), rows)
	plan, err := join.NewPlan(t.Context(), join.Query{
		Left:  join.Side{Reader: r, On: []string{"k"}, Columns: []string{"id"}, Where: []reader.Condition{{Column: "part", Is: reader.Equal, Value: "a"}}},
		Right: join.Side{Reader: r, On: []string{"k"}, Columns: []string{"id"}, Where: []reader.Condition{{Column: "id", Is: reader.Equal, Value: "2"}}},
		How:   join.Left,
	})
	check(t, err)
	var got []string
	for j, err := range join.Rows[struct{ ID, RightID *int64 }](t.Context(), plan) {
		check(t, err)
		got = append(got, joined{ID: j.ID, RightID: j.RightID}.String())
	}
	if slices.Sort(got); !slices.Equal(got, []string{"null 1 2[] []", "null 3 null[] []"}) {
		t.Errorf("the rows are %q", got)
	}
	if got := plan.Schema().String(); got != "id BIGINT, right_id BIGINT" {
		t.Errorf("the columns are %s", got)
	}
}

func TestAStructWithNoColumnIsRefused(t *testing.T) {
	side := join.Side{Reader: load(t, columns, layout(8, "k"), []row{{K: new(int64(1)), Part: "a"}}), On: []string{"k"}}
	plan, err := join.NewPlan(t.Context(), join.Query{Left: side, Right: side})
	check(t, err)
	for _, err = range join.Rows[struct{ Misspelt int64 }](t.Context(), plan) {
		break
	}
	if !errors.Is(err, table.ErrBadInput) || !strings.Contains(err.Error(), "Misspelt") {
		t.Errorf("got %v", err)
	}
}

func TestAJoinThatIsLeftEarlyEnds(t *testing.T) {
	r := load(t, columns, layout(8, "k"), randomRows(rand.New(rand.NewPCG(1, 1)), 500, 50))
	side := join.Side{Reader: r, On: []string{"k"}}
	plan, err := join.NewPlan(t.Context(), join.Query{Left: side, Right: side, Parallel: 4})
	check(t, err)
	for _, err := range plan.Batches(t.Context()) {
		check(t, err)
		break
	}
	goleak.VerifyNone(t)
}

func TestEachMismatchIsRefusedWithBothValuesAndAFix(t *testing.T) {
	with := func(change func(*table.Layout)) table.Layout {
		l := layout(8, "k", "tag")
		l.Hash = table.SparkHash
		change(&l)
		return l
	}
	rows := randomRows(rand.New(rand.NewPCG(1, 1)), 60, 10)
	left, on := load(t, columns, with(func(*table.Layout) {}), rows), []string{"k", "tag"}
	const fix = `Key ["k" "tag" "id"], BucketBy ["k" "tag"], Buckets 8 and Hash "spark"`
	for name, c := range map[string]struct {
		columns string
		layout  table.Layout
		says    []string
	}{
		"hash":   {columns, with(func(l *table.Layout) { l.Hash = table.Hive2Hash }), []string{"the hash is spark in", "and hive2 in"}},
		"count":  {columns, with(func(l *table.Layout) { l.Buckets = 12 }), []string{"count is 8 in", "and 12 in", "give memory:// 8 buckets"}},
		"order":  {columns, with(func(l *table.Layout) { l.BucketBy = []string{"tag", "k"} }), []string{"order k,tag in", "and tag,k in"}},
		"subset": {columns, with(func(l *table.Layout) { l.BucketBy = []string{"k"} }), []string{"columns are k,tag in", "and k in"}},
		"others": {columns, with(func(l *table.Layout) { l.BucketBy = nil }), []string{"bucketed by k,tag,id, and the join is on k,tag"}},
		"index":  {columns, table.Layout{Key: []string{"id"}, Partition: []string{"part"}, Index: table.BloomIndex}, []string{"its index is bloom, not bucket"}},
		"type":   {strings.Replace(columns, "k BIGINT", "k INT", 1), with(func(*table.Layout) {}), []string{"k BIGINT in", "and k INT in", `schema "k BIGINT, tag`}},
	} {
		t.Run(name, func(t *testing.T) {
			q := join.Query{Left: join.Side{Reader: left, On: on}, Right: join.Side{Reader: load(t, c.columns, c.layout, rows), On: on}, How: join.Left}
			_, err := join.NewPlan(t.Context(), q)
			if name != "count" {
				c.says = append(c.says, fix)
			}
			for _, text := range append(c.says, "join.Query.AllowShuffle") {
				if !errors.Is(err, table.ErrLayoutMismatch) || !strings.Contains(err.Error(), text) {
					t.Fatalf("got %v, which should say %q", err, text)
				}
			}
			q.AllowShuffle = true
			run(t, q, nestedLoops(join.Left, rows, rows, true))
		})
	}
}
