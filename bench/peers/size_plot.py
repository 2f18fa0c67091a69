"""Draws SQNR against file size as SVG, with a panel for each model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 380, 240
LEFT, ABOVE, BELOW, LEGEND = 46, 26, 44, 28
COLUMNS = 2
COLOURS = ("#8a8a8a", "#0b62c4")


@dataclass(frozen=True)
class Panel:
    title: str
    curves: dict[str, list[tuple[float, float]]]
    """Megabytes and decibels, by the name of the curve."""


def _ticks(values: Sequence[float]) -> range:
    low, high = min(0, *values), max(1, *values)
    step = next(s * 10**e for e in range(9) for s in (1, 2, 5) if (high - low) / (s * 10**e) <= 6)
    return range(math.floor(low / step) * step, math.ceil(high / step) * step + 1, step)


def _text(x: float, y: float, words: object, anchor: str = "middle", colour: str = "#222") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def _panel(panel: Panel, left: int, top: int) -> Iterator[str]:
    sizes, figures = zip(*(point for curve in panel.curves.values() for point in curve), strict=True)
    across, up = _ticks(sizes), _ticks(figures)

    def x_of(size: float) -> float:
        return left + WIDTH * size / across[-1]

    def y_of(figure: float) -> float:
        return top + HEIGHT * (up[-1] - figure) / (up[-1] - up[0])

    yield _text(left + WIDTH / 2, top - 10, panel.title)
    yield _text(left + WIDTH / 2, top + HEIGHT + 34, "file size, MB")
    for tick in across:
        yield f'<path d="M{x_of(tick):.0f} {top}v{HEIGHT}" stroke="#e4e4e4"/>'
        yield _text(x_of(tick), top + HEIGHT + 16, tick)
    for tick in up:
        yield f'<path d="M{left} {y_of(tick):.0f}h{WIDTH}" stroke="#e4e4e4"/>'
        yield _text(left - 6, y_of(tick) + 4, tick, "end")
    for curve, colour in zip(panel.curves.values(), COLOURS, strict=True):
        places = [(x_of(size), y_of(figure)) for size, figure in sorted(curve)]
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield from (f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}"/>' for x, y in places)


def size_plot(panels: Sequence[Panel]) -> str:
    across, down = LEFT + WIDTH, ABOVE + HEIGHT + BELOW
    width, height = min(len(panels), COLUMNS) * across + 20, LEGEND + math.ceil(len(panels) / COLUMNS) * down
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {height}"'
        ' font-family="sans-serif" font-size="13">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(LEFT, 20, "Output SQNR, dB", "start"),
    ]
    for index, (name, colour) in enumerate(zip(panels[0].curves, COLOURS, strict=True)):
        parts.append(_text(LEFT + 140 + 90 * index, 20, f"&#9679; {name}", "start", colour))
    for index, panel in enumerate(panels):
        parts.extend(_panel(panel, LEFT + index % COLUMNS * across, LEGEND + ABOVE + index // COLUMNS * down))
    return "\n".join([*parts, "</svg>\n"])
