package load

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bucketlake/bucketlake/internal/source/input"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
)

var trialSeeds = flag.Uint64("trials", 0, "the seeds for each format of TestATrialChangesNothingButTheTime")

func TestTextIsReadOnceUnlessALateValueChangesAType(t *testing.T) {
	for _, c := range []struct {
		format, usual, late, want string
		reads                     int
	}{
		{"csv", "7", "123456789012345678", "BIGINT", 1},
		{"csv", "7", "NA", "BIGINT", 1},
		{"csv", "7", "7,too many cells", "BIGINT", 1},
		{"csv", "1.5", "1e-05", "DOUBLE", 1},
		{"csv", "1.5", "1.234", "DOUBLE", 1},
		{"csv", "2024-01-15 10:00:00", "2024-01-15", "TIMESTAMP", 1},
		{"csv", "40000", "99999", "BIGINT", 1},
		{"csv", "20240115", "20241341", "BIGINT", 1},
		{"csv", "9.0", "9.5", "DOUBLE", 1},
		{"csv", "1.234", `"1,5"`, "DOUBLE", 2},
		{"csv", "7", "9223372036854775808", "DECIMAL(38,0)", 2},
		{"csv", "7", "007", "STRING", 2},
		{"csv", "7", "seven", "STRING", 2},
		{"csv", "1.25", "3", "DOUBLE", 2},
		{"csv", "", "5", "BIGINT", 2},
		{"jsonl", "7", "null", "BIGINT", 1},
		{"jsonl", "7", "1.5,", "BIGINT", 1},
		{"jsonl", `{"a":1}`, "{}", "STRUCT<a: BIGINT>", 1},
		{"jsonl", "1.5", `"NaN"`, "STRING", 2},
		{"jsonl", "7", `"7"`, "STRING", 2},
		{"jsonl", "7", `7,"w":true`, "BIGINT, w BOOLEAN", 2},
		{"jsonl", `{"a":1}`, `{"b":1}`, "STRUCT<a: BIGINT, b: BIGINT>", 2},
		{"jsonl", "[]", "[1]", "ARRAY<BIGINT>", 2},
	} {
		text, row := "id,v\n", "%d,%s\n"
		if c.format == "jsonl" {
			text, row = "", `{"id":%d,"v":%s}`+"\n"
		}
		for id := range 50 {
			value := c.usual
			if id == 45 {
				value = c.late
			}
			text += fmt.Sprintf(row, id, value)
		}
		name := filepath.Join(t.TempDir(), "in."+c.format)
		tabletest.Check(t, os.WriteFile(name, []byte(text), 0o666))
		job := Job{Inputs: []string{name}, Layout: table.Layout{Key: []string{"id"}, Buckets: 1}}
		job.Options.Parallel = 1
		checkInference(t, c, job, 50, true)
		got, reads := describeLoad(t, job, 50, true)
		want, _ := describeLoad(t, job, 0, true)
		if got != want || !strings.HasPrefix(got, "id BIGINT, v "+c.want+"\n") || reads != c.reads {
			t.Errorf("%+v: in %d reads\n%s\nand with no trial\n%s", c, reads, got, want)
		}
	}
}

// A column has the values of one kind, with a random digit for each #, and now and then other digits
// or one of the surprises.
var (
	numberKinds = [][]string{
		{"1", "1#", "-2##"}, {"1#.##", "0.##"}, {"#.#", "1#.####", "#.###"}, {"#.0"}, {"4####"}, {"2024011#"},
		{"1################"}, {"0.1##############", "0.30000000000000004"}, {"true", "false"},
	}
	numberSurprises = []string{
		"7", "0", "-0", "2.5", "2.50", "1.234", "9.0", "99999", "20241341", "1e-05", "1.23457E+11", "NaN", "true",
		"9007199254740993", "9223372036854775808", "0.10000000000000001", "12345678901234567.25",
	}
	textKinds = [][]string{
		{"2024-01-1#"}, {"2024-01-15T10:00:0#Z"}, {"2024-01-15 10:00:0#", "2024-01-1#"}, {"0#/01/2024", "1#/01/2024"},
		{"a#", "Né"}, {"", "", "", "b"}, {""}, {"1#,#", "#,###"},
	}
	textSurprises = []string{
		"", "NA", "NULL", `\N`, "007", "+5", "12", "true", "NaN", "total", "1,5", "1,234", "2024-02-30", "2024-03-04", "01/15/2024",
		"2024-01-15T10:00:00+02:00", "2024-01-15 10:00:00", "2024-01-15T10:00:00.123456789Z", `a "b"`, "a\nb", "\xff",
	}
	nestedKinds     = [][]string{{"[]"}, {"[#,1#]", "null"}, {`{"a":#,"b":"x#"}`, `{"b":"y"}`}, {`{"k-#":#.5}`}}
	nestedSurprises = []string{"{}", "[]", "[1.5]", `["a"]`, `{"a":1.5}`, `{"c":1}`, `{"A":1}`, `{"a":1,"a":2}`, "1.", "1}"}
)

// textMaker makes the files of a load.
type textMaker struct {
	*rand.Rand
	isJSON bool
	kinds  [][]string // by column, as they are written
	// odds is the chance of each kind of surprise in a row.
	odds float64
}

func pick[T any](r *rand.Rand, list []T) T { return list[r.IntN(len(list))] }

func newTextMaker(format string, seed uint64) *textMaker {
	m := &textMaker{Rand: rand.New(rand.NewPCG(seed, uint64(len(format)))), isJSON: format == "jsonl"}
	m.odds = pick(m.Rand, []float64{0, 0.001, 0.003})
	m.kinds = [][]string{{"1", "1#", "2##"}}
	for range 3 {
		m.kinds = append(m.kinds, m.spelled(pick(m.Rand, numberKinds), pick(m.Rand, textKinds), pick(m.Rand, nestedKinds)))
	}
	return m
}

// spelled picks one of the lists, and spells its values for the format.
func (m *textMaker) spelled(numbers, texts, nested []string) (values []string) {
	switch n := m.IntN(5); {
	case n < 2:
		return numbers
	case n == 2 && m.isJSON:
		return nested
	}
	for _, text := range texts {
		switch {
		case m.isJSON && text == "":
			text = "null"
		case m.isJSON:
			text = `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", `\n`).Replace(text) + `"`
		case strings.ContainsAny(text, ",\"\n") || m.IntN(10) == 0:
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		values = append(values, text)
	}
	return values
}

func (m *textMaker) surprises() bool { return m.Float64() < m.odds }

func (m *textMaker) value(column int) string {
	values := m.kinds[column]
	if m.Float64() < 2*m.odds {
		values = m.spelled(numberSurprises, textSurprises, nestedSurprises)
	}
	value := []byte(pick(m.Rand, values))
	isAltered := m.Float64() < 2*m.odds
	for i, c := range value {
		if c == '#' || (isAltered && c >= '0' && c <= '9') {
			value[i] = '0' + byte(m.IntN(10))
		}
	}
	return string(value)
}

func (m *textMaker) file() string {
	names, order := []string{"id", "a", "b", "C c"}, []int{0, 1, 2, 3}
	switch m.IntN(12) {
	case 0:
		order = []int{2, 0, 1}
	case 1:
		names[2] = pick(m.Rand, []string{"B", "d", "_hoodie_commit_time"})
	}
	var text strings.Builder
	space := pick(m.Rand, []string{"", " "})
	for row := range 1 + m.IntN(150) {
		var cells []string
		for _, column := range order {
			switch {
			case !m.isJSON && row == 0:
				cells = append(cells, names[column])
			case !m.isJSON:
				cells = append(cells, m.value(column))
			case m.surprises():
				cells = append(cells, pick(m.Rand, []string{`"A":`, `"new":`, `"a" : `})+m.value(column))
			case column == 0 || m.IntN(10) > 0:
				cells = append(cells, `"`+names[column]+`":`+space+m.value(column))
			}
		}
		if m.surprises() {
			cells = cells[1:]
		}
		if m.isJSON {
			fmt.Fprintf(&text, "{%s}\n", strings.Join(cells, ","+space))
		} else {
			fmt.Fprintln(&text, strings.Join(cells, ","))
		}
	}
	return text.String()
}

// job writes files into dir, and returns a job with random options that loads them.
func (m *textMaker) job(t *testing.T, dir, format string) Job {
	job := Job{Layout: table.Layout{Key: []string{"id"}, Buckets: 1}}
	job.Options.Parallel = pick(m.Rand, []int{1, 1, 3})
	inFolders := m.IntN(8) == 0
	for i := range 1 + m.IntN(3) {
		name, content := filepath.Join(dir, fmt.Sprint(i, ".", format)), []byte(m.file())
		if inFolders {
			name = filepath.Join(dir, "part="+pick(m.Rand, []string{"1", "2", "x"}), filepath.Base(name))
		}
		if m.IntN(8) == 0 {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, err := w.Write(content)
			tabletest.Check(t, cmp.Or(err, w.Close()))
			name, content = name+".gz", packed.Bytes()
		}
		tabletest.Check(t, cmp.Or(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, content, 0o666)))
	}
	job.Inputs = []string{dir}
	switch m.IntN(14) {
	case 0:
		job.Input.Nulls = []string{"NA", "7"}
	case 1:
		job.Input.ExcludeColumns = []string{"b"}
	case 2:
		job.Input.Timezone = "+02:00"
	case 3:
		job.Input.AsNumber = []string{"a"}
	case 4:
		job.Layout.Ordering = "a"
	case 5:
		job.Layout.Key = []string{"id", "a"}
	case 6:
		job.DeleteWhen = []Mark{{"id", "1"}}
	case 7:
		var err error
		job.Schema, err = record.ParseSchema(pick(m.Rand, []string{"a STRING", "id INT", "b DOUBLE"}))
		tabletest.Check(t, err)
	}
	return job
}

func TestATrialChangesNothingButTheTime(t *testing.T) {
	seeds := cmp.Or(*trialSeeds, testenv.Pick[uint64](t, 20, 300))
	for _, format := range []string{"csv", "jsonl"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			outcomes := map[string]int{}
			for seed := range seeds {
				m := newTextMaker(format, seed)
				job := m.job(t, t.TempDir(), format)
				sampleBytes, keepsRejects := 200+m.IntN(1000), seed%2 == 0
				checkInference(t, seed, job, sampleBytes, keepsRejects)
				got, reads := describeLoad(t, job, sampleBytes, keepsRejects)
				want, usualReads := describeLoad(t, job, 0, keepsRejects)
				switch {
				case got != want:
					t.Fatalf("seed %d: with a trial\n%s\nand with none\n%s", seed, got, want)
				case strings.HasPrefix(got, "error"):
					outcomes["refused"]++
				case reads > usualReads:
					outcomes["read again"]++
				default:
					outcomes["read once"]++
				}
			}
			if t.Log(outcomes); len(outcomes) < 3 {
				t.Error("that proves too little")
			}
		})
	}
}

// checkInference compares all that is inferred, of which a load shows only a part.
func checkInference(t *testing.T, name any, job Job, sampleBytes int, keepsRejects bool) {
	job.Location = t.TempDir()
	job.Options.Parallel = 1
	job.MaxRejects = DefaultMaxRejects
	if keepsRejects {
		job.Rejects = "unused"
	}
	a, err := newAttempt(job)
	tabletest.Check(t, err)
	var results [2]struct {
		input.Inferred
		input.Conventions
		err string
	}
	for i, sample := range []int{sampleBytes, 0} {
		a.sampleBytes = sample
		a.in, err = input.Open(t.Context(), job.Inputs, a.inputOptions())
		tabletest.Check(t, err)
		results[i].Inferred, err = a.infer(t.Context())
		results[i].Conventions = a.in.Conventions()
		results[i].err = fmt.Sprint(err)
		a.dropTrial()
		tabletest.Check(t, a.in.Close())
	}
	if !reflect.DeepEqual(results[0], results[1]) {
		t.Fatalf("%+v: with a trial\n%+v\nand with none\n%+v", name, results[0], results[1])
	}
}

// describeLoad runs a job, and returns all that came of it and how often it began to read.
func describeLoad(t *testing.T, job Job, sampleBytes int, keepsRejects bool) (_ string, reads int) {
	var rejected []Rejected
	if keepsRejects {
		job.OnRejects = func(rows []Rejected) error { rejected = rows; return nil }
	}
	job.OnReadStart = func(int64) { reads++ }
	job.Location = t.TempDir()
	res, err := job.run(t.Context(), sampleBytes)
	if job.Options.Parallel > 1 { // the examples in notes and errors depend on which worker gets which block
		res.Notes = nil
		if err != nil {
			return "error", reads
		}
	}
	if err != nil {
		return "error: " + strings.ReplaceAll(err.Error(), job.Location, ""), reads
	}
	tabletest.Check(t, res.Writer.Close(t.Context()))
	a, err := newAttempt(job)
	tabletest.Check(t, err)
	tabletest.Check(t, a.openTable(t.Context()))
	var rows []byte
	if res.Inserted > 0 {
		rows = (&division{T: t}).export(job.Location, "jsonl")
	}
	return fmt.Sprintf("%s\n%q\n%d rows\n%+v\n%+v\n%s", res.Schema, res.Notes, res.Rows, rejected, a.earlier, rows), reads
}
