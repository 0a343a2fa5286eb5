"""Bars by each design axis in which the models differ."""

from collections.abc import Iterator, Sequence

from eyechart.report.analyses.axes import AVERAGE, AxisPool, axis_pools, varied_axes
from eyechart.report.cells import CLEAN, Cell, Panel, name_of
from eyechart.report.charts.chart import MOST_PLOTS, MOST_SERIES, Chart, Pen, pens_for
from eyechart.report.charts.marks import Bars, bar_plots, estimates_in, sample_count
from eyechart.report.measures import is_defined
from eyechart.report.pools import grouped, harms, mean_score, sweeps


def by_axes(panels: Sequence[Panel]) -> Iterator[Chart]:
    for axis in varied_axes(panels):
        pools = axis_pools(panels, axis)
        pools = [p for p in pools if p.cells[0].strategy == panels[0].reference]
        shown = _telling_conditions([cell for pool in pools for cell in pool.cells])
        pools = [pool for pool in pools if pool.cells[0].condition.spec in shown]
        by_data = grouped(sorted(pools, key=lambda p: p.data != AVERAGE), lambda pool: pool.data)
        pens = pens_for(shown)
        panes = [_axis_pane(own, pens) for own in by_data.values()]
        plots, size = bar_plots(panes[:MOST_PLOTS], "score")
        caption = f"With {panels[0].reference}. Lines are 95% intervals."
        legend = {name: pens[spec] for spec, name in shown.items()}
        title = f"Score by {axis.replace('_', ' ')}"
        yield Chart(f"by-{axis}", title, caption, plots, size, legend, per_row=3)


def _telling_conditions(cells: Sequence[Cell]) -> dict[str, str]:
    """The baselines, and the three most harmful perturbations at their middle level."""
    middles = []
    for own in sweeps(harms(cells)).values():
        by_level = list(grouped(own, lambda cell: cell.condition.spec).values())
        middles.append(by_level[len(by_level) // 2])
    worst = sorted(middles, key=lambda same: -sum(c.pdr.most for c in same if is_defined(c.pdr)))
    chosen = [same for same in middles if same in worst[:3]]
    baselines = [same[0].condition.baseline for same in chosen] or [CLEAN]
    return {spec: spec for spec in baselines} | {s[0].condition.spec: name_of(*s) for s in chosen}


def _axis_pane(pools: Sequence[AxisPool], pens: dict[str, Pen]) -> tuple[str, Bars]:
    cells = [cell for pool in pools for cell in pool.cells]
    metrics = ", ".join(dict.fromkeys(cell.panel.data.metric for cell in cells))
    name, bars = pools[0].data, _axis_bars(pools, pens)
    if name == AVERAGE:
        name = f"Average of {len({cell.panel.data.name for cell in cells})} data sets"
    return f"{name} ({metrics}; {sample_count(estimates_in(bars))})", bars


def _axis_bars(pools: Sequence[AxisPool], pens: dict[str, Pen]) -> Bars:
    """Runs that cannot be pooled each get bars of their own."""
    places = [(pool.value, pool.cells[0].condition.spec) for pool in pools]
    is_repeated = len(set(places)) < len(places)
    by_value = grouped(pools, lambda pool: pool.value).items()
    models = {v: {cell.panel.model for p in own for cell in p.cells} for v, own in by_value}

    def name(pool: AxisPool) -> str:
        if is_repeated:
            return f"{pool.value} ({pool.cells[0].panel.run_name})"
        count = len(models[pool.value])
        return pool.value + (f" (mean of {count} models)" if count > 1 else "")

    in_order = sorted(pools, key=lambda pool: pens[pool.cells[0].condition.spec].number)
    by_name = dict.fromkeys(map(name, pools)) | grouped(in_order, name)
    return [
        (value, [(pens[p.cells[0].condition.spec], mean_score(p.cells)) for p in own or []])
        for value, own in list(by_name.items())[:MOST_SERIES]
    ]
