import pytest
from matplotlib.figure import Figure
from support.synthetic_runs import cell, pictured, right, synthetic_run

from eyechart.report.charts import design, mechanisms, scores
from eyechart.report.charts.canvas import to_svg
from eyechart.report.runs import panels_of

PGD = "pgd:eps=8/255"


@pytest.mark.parametrize("chart", [scores.ranking, scores.defences, mechanisms.entropy])
def test_a_caption_gives_the_n_of_what_is_drawn(chart):
    few = {"entropy": [1.0] * 10 + [None] * 90, "entropy_normalised": [0.5] * 10 + [None] * 90}
    run = synthetic_run(
        cell("clean", right(8, 10)),
        cell("zoom_blur:1", right(5, 100), **few),
        cell(PGD, right(1, 10)),
        cell(PGD, right(5, 100), "jpeg"),
    )
    assert chart(*panels_of([run])).caption.endswith("n = 10.")


def test_strategies_under_attack_stand_beside_the_baseline_of_that_canvas():
    specs = ["clean", "clean:canvas=model", f"{PGD},canvas=model"]
    cells = [cell(spec, right(5, 10), name) for spec in specs for name in ("direct", "jpeg")]
    chart = scores.strategies(*panels_of([synthetic_run(*cells)]))
    assert any(">clean:canvas=model<" in to_svg(plot, chart.size, "") for plot in chart.plots)


def test_boxes_are_drawn_on_the_image_as_it_was_shown(tmp_path):
    turned = {"width": 48, "height": 64, "changes": [{"boxes": [[0, 0, 24, 16]]}]}
    found = cell("clean", [0], "visual_cot", boxes=[[[24, 32, 48, 64]]], **turned)
    run = synthetic_run(found.assign(**pictured(tmp_path, 1, 1)), folder=tmp_path)
    axes = Figure().add_subplot()
    mechanisms.boxes(*panels_of([run])).plots[0].draw(axes)
    corners = [line.get_xydata()[2].tolist() for line in axes.lines[::2]]
    assert corners == [[0.5, 0.25], [1, 1]]


def test_an_average_over_data_sets_has_its_n():
    cells = [cell("clean", right(5, 10), model=m, data=d) for m in "ab" for d in "de"]
    run = synthetic_run(*cells, axes={"a": {"size": "1B"}, "b": {"size": "2B"}})
    [chart] = design.by_axes(panels_of([run]))
    assert [plot.title for plot in chart.plots] == [
        *("Average of 2 data sets (exact; n = 20)", "d (exact; n = 10)", "e (exact; n = 10)")
    ]
