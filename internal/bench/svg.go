package bench

import (
	"fmt"
	"html"
	"math"
	"strconv"
	"strings"
)

const (
	chartWidth = 860
	margin     = 24
	ink        = "#1f2328"
	faint      = "#59636e"
	gridColor  = "#d8dee4"
)

// palette is Okabe and Ito's, which colour-blind readers can tell apart.
var palette = [...]string{"#0072b2", "#e69f00", "#009e73", "#cc79a7"}

// font is how text is set. Its anchor is start, middle or end.
type font struct {
	size          int
	color, anchor string
	bold          bool
}

var (
	titleFont = font{15, ink, "start", true}
	plainFont = font{13, ink, "start", false}
	noteFont  = font{12, faint, "start", false}
)

func (f font) at(anchor string) font {
	f.anchor = anchor
	return f
}

// canvas gathers SVG elements. It uses no style sheet, which some viewers drop.
type canvas struct{ body strings.Builder }

func (c *canvas) text(x, y float64, f font, text string) {
	weight := "normal"
	if f.bold {
		weight = "bold"
	}
	fmt.Fprintf(&c.body, `<text x="%.1f" y="%.1f" font-size="%d" font-weight="%s" fill="%s" text-anchor="%s">%s</text>`+"\n",
		x, y, f.size, weight, f.color, f.anchor, html.EscapeString(text))
}

func (c *canvas) rect(x, y, width, height float64, color string) {
	fmt.Fprintf(&c.body, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, color)
}

func (c *canvas) line(x1, y1, x2, y2 float64, color string) {
	fmt.Fprintf(&c.body, `<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke="%s"/>`+"\n", x1, y1, x2, y2, color)
}

// heading takes the top 90 pixels. The legend's names have the palette's colours.
func (c *canvas) heading(title, subtitle string, legend []string) {
	c.text(margin, 32, titleFont, title)
	c.text(margin, 52, noteFont, subtitle)
	for i, name := range legend {
		x := float64(margin + 90*i)
		c.rect(x, 68, 12, 12, palette[i%len(palette)])
		c.text(x+18, 79, plainFont, name)
	}
}

func (c *canvas) document(height float64) []byte {
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%.0[2]f" viewBox="0 0 %[1]d %.0[2]f" font-family="Helvetica, Arial, sans-serif">
<rect width="%[1]d" height="%.0[2]f" fill="#ffffff"/>
%[3]s</svg>
`, chartWidth, height, c.body.String())
}

// ticks returns round values from zero, of which only the last reaches most.
func ticks(most float64) []float64 {
	most = max(most, 1e-3)
	unit := math.Pow(10, math.Floor(math.Log10(most/5)))
	step := unit
	for _, factor := range []float64{2, 5, 10} {
		if most/step > 5 {
			step = unit * factor
		}
	}
	values := []float64{0}
	for values[len(values)-1] < most {
		values = append(values, step*float64(len(values)))
	}
	return values
}

func tickText(seconds float64) string { return strconv.FormatFloat(seconds, 'g', 6, 64) + " s" }
