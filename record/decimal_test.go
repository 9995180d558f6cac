package record_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bucketlake/bucketlake/record"
)

func decimal(text string) record.Decimal { return must(record.ParseDecimal(text)) }

func TestEqualDecimalsAreIdentical(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for text, want := range map[string]string{
		"12.50": "12.5", "+012": "12", "1200": "1200", "1.2E3": "1200", "-.5": "-0.5", "-0.00": "0", "0e-99": "0",
		"1500e-5": "0.015", nines: nines, "-0." + nines: "-0." + nines, nines + "000e-3": nines,
	} {
		if got := decimal(text); got.String() != want || got != decimal(want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	wantEqual(t, decimal("0.0"), record.Decimal{})
}

func TestParseDecimalRefusals(t *testing.T) {
	for _, text := range []string{"", "-", "abc", "1,5", "NaN", "1e", "1e38", "1e-39", "1e999999999"} {
		wantBadInput(t, errorOf(record.ParseDecimal(text)), "is not a decimal")
	}
}

func TestDecimalPassesThroughJSON(t *testing.T) {
	in := []record.Decimal{decimal("-1.25"), {}}
	text := must(json.Marshal(in))
	wantEqual(t, string(text), `["-1.25","0"]`)
	var out []record.Decimal
	if err := json.Unmarshal(text, &out); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, out, in)
}
