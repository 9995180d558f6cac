"""The upserts as an SVG bar chart."""

from html import escape

from harness.contenders import Bucketlake
from harness.measure import Outcome, Series
from harness.report import Conditions
from harness.sections import FLOOR, UPSERTS

WIDTH, MARGIN, LEFT, LONGEST, PITCH, THICKNESS = 860, 24, 220, 490, 28, 20
INK, FAINT, PEER = "#1f2328", "#59636e", "#e69f00"
COLOURS = {Bucketlake.name: "#0072b2", FLOOR: "#afb8c1"}


def draw(conditions: Conditions, outcome: Outcome) -> str:
    parts = [
        _text(MARGIN, 32, "Seconds to upsert half of a table's rows", size=16, weight="bold"),
        _text(MARGIN, 52, conditions.hardware(), size=12, colour=FAINT),
    ]
    y = 64
    for work in UPSERTS:
        series = sorted((s for s in outcome.series if s.work == work), key=lambda s: s.median)
        ours = next((s for s in series if s.contender == Bucketlake.name), None)
        if not ours:
            continue
        parts.append(_text(MARGIN, y + 24, work, weight="bold"))
        y += 36
        scale = LONGEST / max(max(s.seconds) for s in series)
        for s in series:
            parts += _bar(y, s, scale, s.median / ours.median)
            y += PITCH
    note = "Shorter is better. Bars are medians, and lines span the runs. The floor only recompresses the stored pages."
    parts.append(_text(MARGIN, y + 24, note, size=12, colour=FAINT))
    height = y + 40
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
        ' font-family="Helvetica, Arial, sans-serif">\n'
        f'<rect width="{WIDTH}" height="{height}" fill="#ffffff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _bar(y: int, s: Series, scale: float, ratio: float) -> list[str]:
    middle, colour = y + THICKNESS / 2, COLOURS.get(s.contender, PEER)
    fastest, slowest = LEFT + min(s.seconds) * scale, LEFT + max(s.seconds) * scale
    return [
        _text(LEFT - 10, middle + 5, s.contender, anchor="end"),
        f'<rect x="{LEFT}" y="{y}" width="{s.median * scale:.1f}" height="{THICKNESS}" fill="{colour}"/>',
        f'<line x1="{fastest:.1f}" y1="{middle}" x2="{slowest:.1f}" y2="{middle}" stroke="{INK}"/>',
        _text(slowest + 8, middle + 5, f"{s.median:.2f} s, {ratio:.2f}x"),
    ]


def _text(
    x: float, y: float, text: str, *, size: int = 13, colour: str = INK, anchor: str = "start", weight: str = "normal"
) -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" font-weight="{weight}" fill="{colour}"'
        f' text-anchor="{anchor}">{escape(text)}</text>'
    )
