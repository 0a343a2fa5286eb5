"""Charts of scores and drops."""

from collections.abc import Sequence
from functools import partial

from eyechart.report.analyses.defences import defence_note, defended, gain_over_direct
from eyechart.report.cells import CLEAN, Cell, Panel, name_of, note_of
from eyechart.report.charts.chart import MOST_PLOTS, MOST_SERIES, Chart, Pen, Plot, pens_for
from eyechart.report.charts.marks import (
    bar_plots,
    draw_curves,
    estimates_in,
    in_panes,
    sample_count,
)
from eyechart.report.escaping import for_terminal, shortened
from eyechart.report.measures import NOTHING, Statistic, is_shown
from eyechart.report.pools import grouped, harms, is_swept, scale_name, sweeps, worst_first

_MOST_RANKED = 12
_KINDS = {"corruption": Pen(0), "attack": Pen(1)}
_ATTACKERS = {"adaptive": Pen(0), "transfer": Pen(4)}


def strategy_pens(panel: Panel) -> dict[str, Pen]:
    return pens_for(panel.strategies[:MOST_SERIES])


def _score_label(panel: Panel) -> str:
    return f"score ({for_terminal(shortened(panel.data.metric, 24))})"


def ranking(panel: Panel) -> Chart:
    measured = worst_first(c for c in panel.under(panel.reference) if is_shown(c.pdr))
    once = grouped(measured, lambda cell: (cell.condition.attack, note_of(cell))).values()
    by_series = grouped((own[0] for own in once), lambda c: (c.condition.series, note_of(c)))
    worst = [own[0] for own in by_series.values()]
    shown = worst[:_MOST_RANKED]
    bars = [(name_of(cell), [(_KINDS[cell.condition.kind], cell.pdr)]) for cell in shown]
    plots, size = bar_plots(
        in_panes(bars), "share of the clean score lost (PDR, %)", bounds=(-50, 100)
    )
    caption = (
        f"Each perturbation at its most harmful level, with {panel.reference}"
        f"{'' if shown == worst else f'; the worst {len(shown)} of {len(worst)}'}. "
        f"Lines are 95% intervals, and where they overlap the order may be chance; "
        f"{sample_count(estimates_in(bars))}."
    )
    legend = {k: pen for k, pen in _KINDS.items() if any(c.condition.kind == k for c in shown)}
    return Chart("ranking", "What hurts most", caption, plots, size, legend, per_row=3)


def curves(panel: Panel) -> Chart:
    pens = strategy_pens(panel)
    graded = (c for c in panel if c.condition.level is not None and c.strategy in pens)
    swept = {series: own for series, own in sweeps(graded).items() if is_swept(own)}
    cells = [cell for own in swept.values() for cell in own]
    scores = [c.score for cell in cells for c in (cell, cell.baseline) if c]
    highs = [score.high for score in scores]
    if not highs:
        return Chart("curves", "", "", [], (0, 0))
    top = max(highs) if max(highs) < 50 else max(100, *highs)
    plots = [_curve(series, own, top) for series, own in list(swept.items())[:MOST_PLOTS]]
    caption = f"Bands are 95% intervals; {sample_count(scores)}."
    return Chart("curves", "Score by severity and budget", caption, plots, (2.9, 2.1), pens)


def _curve(series: str, cells: Sequence[Cell], top: float) -> Plot:
    panel = cells[0].panel
    levels = list(dict.fromkeys(cell.condition.level for cell in cells))
    if any(level and level < 0 for level in levels):  # Turns to both sides.
        levels.sort(key=lambda level: level or 0)
    lines = {}
    for strategy, own in grouped(cells, lambda cell: cell.strategy).items():
        scores = {cell.condition.level: cell.score for cell in own}
        clean = own[0].baseline.score if own[0].baseline else NOTHING
        lines[strategy_pens(panel)[strategy]] = [clean, *(scores.get(x, NOTHING) for x in levels)]
    across = scale_name(cells[0].condition)
    ticks = ["clean", *(f"{level:g}" for level in levels)]
    note = note_of(*cells)
    draw = partial(draw_curves, lines, ticks, labels=(across, _score_label(panel)), top=top)
    return Plot(series + (f" ({note})" if note else ""), draw)


def hardest_conditions(panel: Panel) -> list[list[Cell]]:
    """The cells of each perturbation at its harshest level, after those of their baselines."""
    hardest = [own[-1].condition for own in sweeps(harms(panel)).values()]
    specs = dict.fromkeys([CLEAN, *(c.baseline for c in hardest), *(c.spec for c in hardest)])
    by_spec = ([panel.cells.get((spec, s)) for s in strategy_pens(panel)] for spec in specs)
    return [list(filter(None, own)) for own in by_spec if any(own)][:MOST_PLOTS]


def strategies(panel: Panel) -> Chart:
    pens = strategy_pens(panel)
    conditions = hardest_conditions(panel) if len(pens) > 1 else []
    bars = [(name_of(*own), [(pens[c.strategy], c.score) for c in own]) for own in conditions]
    plots, size = bar_plots(in_panes(bars), _score_label(panel))
    caption = (
        "Each perturbation at its harshest level. Lines are 95% intervals; "
        f"{sample_count(estimates_in(bars))}."
    )
    return Chart("strategies", "Score by strategy", caption, plots, size, pens, per_row=3)


def defences(panel: Panel) -> Chart:
    panes: dict[str, list[tuple[str, list[tuple[Pen, Statistic]]]]] = {}
    for (attack, strategy), by_kind in defended(panel).items():
        if strategy in strategy_pens(panel):
            own = [(_ATTACKERS[k], gain_over_direct(c) or NOTHING) for k, c in by_kind.items()]
            note = defence_note(by_kind.values())
            panes.setdefault(attack, []).append((strategy + (f" ({note})" if note else ""), own))
    label = f"gain in {_score_label(panel)} over direct, in points"
    plots, size = bar_plots(list(panes.items())[:MOST_PLOTS], label)
    count = sample_count(gain for bars in panes.values() for gain in estimates_in(bars))
    caption = f"A gain whose 95% interval crosses 0 is within the noise; {count}."
    return Chart("defences", "Defence gains", caption, plots, size, _ATTACKERS, per_row=3)
