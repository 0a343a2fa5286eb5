"""Charts of boxes and attention, and the gallery."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from eyechart.report.analyses.contrasts import cropping_strategies
from eyechart.report.analyses.mechanisms import (
    attended,
    iou_correlation,
    iou_drop,
    located,
    normalised_entropy,
)
from eyechart.report.cells import CLEAN, Cell, Panel, name_of, note_of
from eyechart.report.charts.chart import MUTED, RULE, Chart, Pen, Plot
from eyechart.report.charts.marks import bar_plots, ends_of, estimates_in, in_panes, sample_count
from eyechart.report.charts.scores import hardest_conditions, strategy_pens
from eyechart.report.examples import Example, examples_of, gallery_of
from eyechart.report.frames import number
from eyechart.report.measures import direction, is_defined
from eyechart.report.pools import grouped, harms, worst_first

_BOXES = {"true (dashed)": Pen(2), "located (solid)": Pen(1), "detected (dotted)": Pen(5)}
_PICTURE = (2.9, 2.3)
_MOST_POINTS = 1024
_MOST_PICTURES = 120


def iou_against_pdr(panel: Panel) -> Chart:
    pens = strategy_pens(panel)
    measured = [c for c in harms(located(panel)) if is_defined(c.pdr) and c.strategy in pens]
    measured = [cell for cell in measured if not cell.is_control and not cell.pdr.errors]
    plots = []
    for strategy, cells in grouped(measured, lambda cell: cell.strategy).items():
        r, note = iou_correlation(cells), note_of(*cells)
        title = f"{strategy}: too few distinct points for r"
        if is_defined(r):
            value, low, high = (number(end, 2) for end in (r.value, r.low, r.high))
            verdict = "" if direction(r) else ", within the noise"
            title = f"{strategy}: r = {value} ({low} to {high}, {r.n} conditions){verdict}"
        title += f"; includes {note}" if note else ""
        plots.append(Plot(title, partial(_draw_scatter, cells, pens[strategy])))
    caption = "A point per error-free condition, with 95% intervals. If r > 0, drift costs answers."
    return Chart("iou", "Drop in IoU against PDR", caption, plots, (3.9, 2.9), per_row=3)


def _draw_scatter(cells: Sequence[Cell], pen: Pen, axes: Any) -> None:
    x, x_low, x_high = ends_of(map(iou_drop, cells))
    y, y_low, y_high = ends_of(cell.pdr for cell in cells)
    axes.hlines(y, x_low, x_high, pen.colour, linewidth=0.7, alpha=0.25)
    axes.vlines(
        x, np.maximum(y_low, np.minimum(y, -100)), y_high, pen.colour, linewidth=0.7, alpha=0.25
    )
    axes.plot(x, y, pen.marker, color=pen.colour, markersize=4)
    axes.set(xlabel="drop in IoU", ylabel="PDR (%)")
    axes.locator_params(nbins=5)
    axes.grid()


def entropy(panel: Panel) -> Chart:
    pens, having = strategy_pens(panel), set(attended(panel))
    kept = ([cell for cell in own if cell in having] for own in hardest_conditions(panel))
    conditions = [own for own in kept if own]
    bars = [
        (name_of(*own), [(pens[cell.strategy], normalised_entropy(cell)) for cell in own])
        for own in conditions
    ]
    plots, size = bar_plots(in_panes(bars), "normalised entropy (1 is even)", digits=2)
    caption = (
        "Lower means that attention is more concentrated. Lines are 95% intervals; "
        f"{sample_count(estimates_in(bars))}."
    )
    return Chart("entropy", "Attention entropy", caption, plots, size, pens, per_row=3)


def _pictured(cell: Cell | None, field: str) -> dict[int, Example]:
    examples = examples_of(cell) if cell else {}
    return {at: e for at, e in examples.items() if isinstance(e[field], list) and e.thumbnail}


def _draw_picture(example: Example, axes: Any) -> None:
    """In fractions of the image, whatever the size of the thumbnail."""
    assert example.thumbnail is not None
    with Image.open(example.thumbnail) as image:
        pixels = np.asarray(image.convert("RGB"))
    axes.imshow(pixels, extent=(0, 1, 1, 0), aspect=pixels.shape[0] / pixels.shape[1])
    axes.set(xlim=(0, 1), ylim=(1, 0), autoscale_on=False)
    axes.set_axis_off()


def boxes(panel: Panel) -> Chart:
    plots, strategy = [], next(iter(cropping_strategies(panel)), "")
    cells = [panel.cells.get((CLEAN, strategy)), *worst_first(panel.under(strategy))[:1]]
    pictured = [_pictured(cell, "boxes") for cell in cells]
    images = grouped(pictured[0], lambda place: int(panel.estimator.images[place]))
    for place, *_ in list(images.values())[:2]:
        for example in (own[place] for own in pictured if place in own):
            iou = example.cell.values("iou")[place]
            title = name_of(example.cell) + (f": IoU {number(iou, 2)}" if np.isfinite(iou) else "")
            plots.append(Plot(title, partial(_draw_boxes, example)))
    caption = f"Where {strategy} looked, on clean images"
    caption += " and under its most harmful perturbation." if len(cells) > 1 else "."
    return Chart("boxes", "Located and true boxes", caption, plots, _PICTURE, _BOXES)


def _draw_boxes(example: Example, axes: Any) -> None:
    _draw_picture(example, axes)
    sample = example.cell.panel.data.samples.iloc[example.place]
    true = (example["changes"] or {}).get("boxes", sample["true_boxes"])
    size = [sample[n] if pd.isna(example[n]) else example[n] for n in ("width", "height")]
    drawn = (true, example["boxes"][:1], example["boxes"][1:])
    for own, pen, style in zip(drawn, _BOXES.values(), ("--", "-", ":"), strict=True):
        for box in own:
            x1, y1, x2, y2 = np.divide(box, size * 2)
            outline = [x1, x2, x2, x1, x1], [y1, y1, y2, y2, y1]
            axes.plot(*outline, color="#fefefe", linewidth=3.2, clip_on=False)
            axes.plot(*outline, style, color=pen.colour, linewidth=1.8, clip_on=False)


def attention(panel: Panel) -> Chart:
    worst = worst_first(attended(panel))
    spec = worst[0].condition.spec if worst else CLEAN
    shown = list(dict.fromkeys([panel.reference, *cropping_strategies(panel)]))[:4]
    pictured = [_pictured(panel.cells.get((spec, strategy)), "attention") for strategy in shown]
    place = next((at for own in pictured for at in own), -1)
    plots = []
    for example in (own[place] for own in pictured if place in own):
        title = f"{example.cell.strategy}, {name_of(example.cell)}"
        plots.append(Plot(title, partial(_draw_attention, example)))
        plots.append(Plot(f"{example.cell.strategy}, in 3D", partial(_draw_peaks, example), "3d"))
    caption = (
        "One sample's attention over the image tokens: brighter and higher is more. A crop's "
        "tokens are drawn where the crop was cut."
    )
    return Chart("attention", "Attention maps", caption, plots, _PICTURE)


def _draw_attention(example: Example, axes: Any) -> None:
    _draw_picture(example, axes)
    aspect = axes.get_aspect()
    peak = max(np.max(one["grid"]) for one in example["attention"])
    for one in example["attention"]:
        x1, y1, x2, y2 = one["extent"]
        style = {"cmap": "viridis", "vmin": 0, "vmax": peak, "alpha": 0.65, "aspect": aspect}
        axes.imshow(one["grid"], extent=(x1, x2, y2, y1), interpolation="nearest", **style)


def _draw_peaks(example: Example, axes: Any) -> None:
    points = []
    for one in example["attention"]:
        grid, (x1, y1, x2, y2) = np.array(one["grid"]), one["extent"]
        down, across = (np.indices(grid.shape).reshape(2, -1) + 0.5) / np.c_[list(grid.shape)]
        points.append([x1 + across * (x2 - x1), y1 + down * (y2 - y1), grid.ravel()])
    x, y, weight = np.concatenate(points, axis=1)
    share = 100 * weight / (weight.sum() or 1)
    many = len(x) > _MOST_POINTS
    stems = np.column_stack([np.zeros_like(share), share, np.full_like(share, np.nan)]).ravel()
    axes.plot(x.repeat(3), y.repeat(3), stems, color=MUTED, lw=0.5, alpha=0.5, rasterized=many)
    # The darkest colours of the map would vanish on a dark page.
    colours = {"c": share, "cmap": "plasma", "vmin": -share.max() / 2, "vmax": share.max() * 1.2}
    axes.scatter(x, y, share, s=9, depthshade=False, rasterized=many, **colours)
    axes.set(xlim=(0, 1), ylim=(1, 0), zlim=(0, share.max() or 1), xticks=[], yticks=[])
    axes.set_xlabel("image x", labelpad=-13)
    axes.set_ylabel("image y", labelpad=-13)
    axes.set_zlabel("% of attention", labelpad=-3, color=MUTED)
    axes.tick_params("z", pad=0)
    axes.locator_params("z", nbins=3)
    axes.set_box_aspect(None, zoom=0.85)
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        axis.set_pane_color("none")
        axis.pane.set_edgecolor(RULE)


def gallery(panel: Panel) -> Chart:
    examples = gallery_of(panel)[:_MOST_PICTURES]
    plots = [Plot(name_of(e.cell), partial(_draw_picture, e)) for e in examples]
    return Chart("gallery", "Every perturbation", "", plots, (2.2, 1.7), per_row=5)
