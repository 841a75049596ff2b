"""The status timeline: what the model expected and what the cluster showed, as an SVG.

Its figures at the moment of failure are the very ones from which the message was made.
"""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from typing import NamedTuple

from ..harness.record import Record
from ..judge.figures import Difference
from ..labels import RECOUNT
from ..model.quantity import Quantity
from ..text import printable

_MOST_PANELS = 6
_WIDTH, _LEFT, _RIGHT = 500, 10, 470
_TOP, _PANEL, _PLOT = 26, 132, 52
_LETTER = 6.5
"""The width of one, to keep labels apart."""
_BLUE, _RED, _GREY = "#1f6fb2", "#c62828", "#666"
# The model is a wide band, so that a live line which agrees lies visibly inside it.
_MODEL = 'stroke="#9ecae1" stroke-width="7"'
_LIVE = f'stroke="{_RED}" stroke-width="2"'
_FAILURE = 'stroke="#000" stroke-width="1.5"'
_RECOUNT = f'stroke="{_GREY}" stroke-dasharray="3 3"'


class Symptom(NamedTuple):
    at: float
    differences: Sequence[Difference] = ()
    """None if the failure was not about a quota's status."""


class _Point(NamedTuple):
    at: float
    amount: Quantity | None
    drawn: bool = True
    """False where the model has no figure, which is not to say that it expects none."""


class _Panel(NamedTuple):
    figure: Difference
    model: list[_Point]
    live: list[_Point]
    compared: bool
    """Whether the failure was about this figure."""


def timeline(record: Record, symptom: Symptom) -> str:
    """The figures that differ or, if none does, those that moved. Maybe nothing."""
    symptom = symptom._replace(at=_first_seen(record, symptom))
    figures = symptom.differences or list(_moved(record, symptom.at))
    figures = [each for each in figures if each.resource != RECOUNT] or figures
    if not (panels := [_panel(record, each, symptom) for each in figures[:_MOST_PANELS]]):
        return ""
    # Events come in milliseconds and a timeout takes seconds, so moments are spaced evenly.
    points = (point.at for panel in panels for point in (*panel.model, *panel.live))
    moments = sorted({*points, *record.recounts})
    places = {at: _LEFT + (_RIGHT - _LEFT) * n // len(moments) for n, at in enumerate(moments)}
    parts = [*_legend()]
    for row, panel in enumerate(panels):
        drawn = "".join((*_marks(places, symptom.at, record.recounts), *_draw(panel, places)))
        parts.append(f'<g transform="translate(0 {_TOP + _PANEL * row})">{drawn}</g>')
    bottom = _TOP + _PANEL * len(panels)
    times = [(x, bottom + 10, f"{(at - moments[0]) * 1000:,.0f} ms") for at, x in places.items()]
    parts += _labels(times, _GREY)
    note = "Moments are spaced evenly. Nothing is expected while an action is under way."
    parts.append(_text(_LEFT, bottom + 28, note, _GREY))
    if left_out := len(figures) - len(panels):
        bottom += 14
        parts.append(_text(_LEFT, bottom + 28, f"Not drawn: {left_out} more.", _GREY))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 36}" '
        f'viewBox="0 0 {_WIDTH} {bottom + 36}" font-family="sans-serif" font-size="11">'
        f'<rect width="100%" height="100%" fill="#fff"/>{"".join(parts)}</svg>'
    )


def _first_seen(record: Record, symptom: Symptom) -> float:
    """An overcharge is judged from the revisions, by which time status may be right again."""
    for figure in symptom.differences[:1]:
        live = [point for point in _points(record, figure, "live") if point.at <= symptom.at]
        if len(live) > 1 and (live[-2].amount, live[-1].amount) == (figure.live, figure.expected):
            return live[-2].at
    return symptom.at


def _moved(record: Record, until: float) -> Iterator[Difference]:
    """Each with its live amount alone: the test failed before, or without, comparing it."""
    live = [each for each in record.revisions if each.source == "live" and each.at <= until]
    used = {
        (each.quota, key) for each in live for key, amount in each.status.used.items() if amount
    }
    last = {each.quota: each.status.used for each in live}
    for quota, key in sorted(used):
        yield Difference(quota, "used", key, None, last[quota].get(key))


def _points(record: Record, figure: Difference, source: str) -> list[_Point]:
    points = (
        _Point(revision.at, getattr(revision.status, figure.part).get(figure.resource))
        for revision in record.revisions
        if (revision.quota, revision.source) == (figure.quota, source)
    )
    return [next(same) for _, same in groupby(points, lambda point: point.amount)]


def _panel(record: Record, figure: Difference, symptom: Symptom) -> _Panel:
    at, compared = symptom.at, bool(symptom.differences)
    model, live = (_points(record, figure, source) for source in ("model", "live"))
    # What came later is of interest only as the effect of a recount.
    later = [point for point in live if point.at > at and any(t >= at for t in record.recounts)]
    model, live = ([point for point in line if point.at < at] for line in (model, live))
    model = sorted([*model, *_gaps(record, model, live, at)], key=lambda point: point.at)
    model += [_Point(at, figure.expected)] if compared else []
    return _Panel(figure, model, [*live, _Point(at, figure.live), *later], compared)


def _gaps(record: Record, model: list[_Point], live: list[_Point], end: float) -> Iterator[_Point]:
    """The model says where an action ends. Its last figure would be wrong for the way there."""
    for step in record.steps:
        during = [[p for p in line if step.started <= p.at <= step.ended] for line in (model, live)]
        before = [point for point in model if point.at < step.started]
        if before and any(during):
            yield _Point(step.started, None, drawn=False)
            if not during[0] and step.expected and step.ended < end and not step.error:
                yield before[-1]._replace(at=step.ended)


def _legend() -> Iterator[str]:
    for column, (name, pen) in enumerate(
        (("expected", _MODEL), ("live", _LIVE), ("failure", _FAILURE), ("forced recount", _RECOUNT))
    ):
        x = _LEFT + 100 * column
        stroke = f"M{x} 12h18" if pen in (_MODEL, _LIVE) else f"M{x + 14} 4v15"
        yield f'<path d="{stroke}" {pen}/>{_text(x + 24, 16, name, _GREY)}'


def _marks(places: dict[float, int], failure: float, recounts: Sequence[float]) -> Iterator[str]:
    for at, name, pen in (
        *((at, "recount", _RECOUNT) for at in recounts),
        (failure, "failure", _FAILURE),
    ):
        yield f'<path class="{name}" d="M{places[at]} 38V{_PANEL - 6}" {pen}/>'


def _draw(panel: _Panel, places: dict[float, int]) -> Iterator[str]:
    quota, part, resource, expected, live = panel.figure
    points = (*panel.model, *panel.live)
    most = max((abs(point.amount.nanos) for point in points if point.amount), default=1)
    floor = 56 + _PLOT
    yield _text(_LEFT, 16, f"{quota}: {part} {resource}", "#000", 'font-weight="bold"')
    wanted = f"expected {_said(expected)}, " if panel.compared else ""
    yield _text(_LEFT, 31, f"at the failure: {wanted}live {_said(live)}", "#000")
    yield f'<path d="M{_LEFT} {floor}H{_RIGHT}" stroke="#ddd"/>'
    for line, pen, colour, lift in (
        (panel.model, _MODEL, _BLUE, -7),
        (panel.live, _LIVE, _RED, 15),
    ):
        changes = [next(same) for _, same in groupby(line, lambda point: point[1:])]
        ends = [*(places[point.at] for point in changes), _RIGHT]
        path, joined, labels = "", False, []
        for point, start, end in zip(changes, ends, ends[1:], strict=False):
            y = floor - (_PLOT * abs(point.amount.nanos) // most if point.amount else 0)
            if point.amount is not None:
                path += f"{'L' if joined else 'M'}{start} {y}H{end}"
            joined = point.amount is not None
            labels += [(start + 5, y + lift, _said(point.amount))] if point.drawn else []
        yield f'<path d="{path}" fill="none" {pen}/>'
        yield from _labels(labels, colour)


def _labels(labels: Sequence[tuple[int, int, str]], colour: str) -> Iterator[str]:
    """From the right, where the failure is, and without those that would overlap."""
    taken = float("inf")
    for x, y, content in reversed(labels):
        if x + _LETTER * len(content) < taken:
            taken = x
            yield _text(x, y, content, colour)


def _said(amount: Quantity | None) -> str:
    return "absent" if amount is None else str(amount)


def _text(x: int, y: int, content: str, colour: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" fill="{colour}" {style}>{escape(printable(content))}</text>'
