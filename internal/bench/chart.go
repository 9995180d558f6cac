package bench

import (
	"fmt"
	"slices"
)

// SVG draws a bar for each index, split by stage.
func (r *Report) SVG() []byte {
	const left, width, top, pitch, thickness = 90, 630, 100, 58, 26
	var c canvas
	c.heading("Upsert of "+r.title(), r.Conditions.String(), []string{"stage", "lookup", "merge", "commit"})
	marks, bottom := ticks(r.longest()), float64(top+pitch*len(r.Results))
	scale := width / marks[len(marks)-1]
	for _, mark := range marks {
		c.line(left+mark*scale, top, left+mark*scale, bottom, gridColor)
		c.text(left+mark*scale, bottom+16, noteFont.at("middle"), tickText(mark))
	}
	for i, res := range r.Results {
		x, y, cost := float64(left), float64(top+6+pitch*i), res.Upsert
		middle := y + thickness/2
		c.text(left-10, middle+5, plainFont.at("end"), string(res.Index))
		for stage, seconds := range []float64{cost.Seconds.Stage, cost.Seconds.Lookup, cost.Seconds.Merge, cost.Seconds.Commit} {
			if seconds > 0 {
				c.rect(x, y, seconds*scale, thickness, palette[stage])
			}
			x += seconds * scale
		}
		fastest, slowest := left+slices.Min(res.Runs)*scale, left+slices.Max(res.Runs)*scale
		c.line(fastest, middle, slowest, middle, ink)
		label := secondsText(cost.Seconds.Total) + " s"
		if res.Ratio > 0 {
			label += ", " + res.ratio()
		}
		c.text(max(x, slowest)+8, middle+5, plainFont, label)
		c.text(left+4, y+thickness+15, noteFont, fmt.Sprintf("%s, %s, %s written, %s peak memory",
			counted(cost.FileGroups, "file group"), counted(int(cost.requests()), "request"), bytesText(cost.BytesWritten), bytesText(cost.PeakMemory)))
	}
	c.text(margin, bottom+42, noteFont, "Shorter is better. A line spans the fastest and the slowest run.")
	return c.document(bottom + 58)
}

// SVG draws a panel for each axis, with a bar for each index at each point.
func (r *SweepReport) SVG() []byte {
	const top, height, columns = 104, 260, 2
	var legend []string
	for _, res := range r.Axes[0].Points[0].Results {
		legend = append(legend, string(res.Index))
	}
	var c canvas
	c.heading("Varying an upsert of "+r.Base.title(), r.Conditions.String(), legend)
	const width = (chartWidth - margin) / columns
	for i, axis := range r.Axes {
		axis.draw(&c, float64(margin+i%columns*width), float64(top+i/columns*height), width-margin)
	}
	bottom := float64(top + (len(r.Axes)+columns-1)/columns*height)
	c.text(margin, bottom, noteFont, "Shorter is better. Lines span the runs, and the winner is named below each point.")
	c.text(margin, bottom+18, noteFont, unclearNote)
	return c.document(bottom + 34)
}

func (a Axis) draw(c *canvas, x, y, width float64) {
	const gutter, height = 48, 170
	c.text(x, y+12, font{13, ink, "start", true}, "By "+a.Name)
	var longest float64
	for _, p := range a.Points {
		longest = max(longest, p.longest())
	}
	marks, left, bottom := ticks(longest), x+gutter, y+30+height
	scale := height / marks[len(marks)-1]
	for _, mark := range marks {
		c.line(left, bottom-mark*scale, x+width, bottom-mark*scale, gridColor)
		c.text(left-6, bottom-mark*scale+4, noteFont.at("end"), tickText(mark))
	}
	pitch := (width - gutter) / float64(len(a.Points))
	for i, p := range a.Points {
		centre, n := left+pitch*(float64(i)+0.5), float64(len(p.Results))
		thickness := min(0.75*pitch/n, 24)
		c.text(centre, bottom+16, noteFont.at("middle"), p.Label)
		for j, res := range p.Results {
			middle, color := centre+thickness*(float64(j)+0.5-n/2), palette[j%len(palette)]
			length := res.Upsert.Seconds.Total * scale
			c.rect(middle-thickness/2, bottom-length, thickness-1, length, color)
			c.line(middle, bottom-slices.Min(res.Runs)*scale, middle, bottom-slices.Max(res.Runs)*scale, ink)
			if res.Index == p.Winner {
				c.text(centre, bottom+32, font{12, color, "middle", p.Clear}, p.verdict())
			}
		}
	}
}

// longest returns the seconds that a chart must have room for.
func (c Comparison) longest() (seconds float64) {
	for _, r := range c.Results {
		s := r.Upsert.Seconds
		seconds = max(seconds, slices.Max(r.Runs), s.Stage+s.Lookup+s.Merge+s.Commit)
	}
	return seconds
}
