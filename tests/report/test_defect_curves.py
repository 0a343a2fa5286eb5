"""What the report makes of physical values, and of defects that may change the right answer."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import eyechart
from eyechart.report.charts import scores
from eyechart.report.findings import caution_findings
from eyechart.report.html.heat import heat_tables
from eyechart.report.pools import worst_first
from eyechart.report.runs import panels_of


def needs_300_pixels(images, prompt):
    return "yes" if max(images[0].size) >= 300 else "no"


@pytest.fixture
def run(tmp_path):
    def results(*perturb, boxed=2):
        rows = [
            {"image": np.full((40, 700, 3), at, np.uint8), "question": "Is it?", "answer": "yes"}
            | {"boxes": [[1, 1, 9, 9]] if at < boxed else None}
            for at in range(2)
        ]
        grid = {"model": needs_300_pixels, "data": rows, "perturb": list(perturb)}
        return eyechart.run(**grid, out=tmp_path / "run", progress=False, report=False)

    return results


def test_a_curve_runs_over_the_physical_value_from_mild_to_harsh(run):
    [panel] = panels_of(run("downscale:3-5", "downscale:side=640").runs)
    [plot] = scores.curves(panel).plots
    plot.draw(axes := Figure().add_subplot())
    assert axes.get_xlabel() == "pixels"
    assert [t.get_text() for t in axes.get_xticklabels()] == ["clean", "640", "400", "256", "128"]
    assert list(axes.lines[0].get_ydata()) == [100, 100, 100, 0, 0]
    assert scores.hardest_conditions(panel)[-1][0].condition.spec == "downscale:5"
    assert worst_first(panel)[0].condition.spec == "downscale:4"  # As bad, and milder.


def test_sweeps_share_a_heat_table_only_over_the_same_values(run):
    [panel] = panels_of(run("rotate:1-2", "perspective:1-2", "fog:1-2", "contrast:2-3").runs)
    assert [tables[0].columns for tables in heat_tables(panel) if tables] == [
        ["clean", "5 degrees", "15 degrees"],
        ["clean", "15 degrees", "28 degrees"],
        ["clean", "1", "2", "3"],
        ["direct"],
    ]


@pytest.mark.parametrize(
    ("perturb", "boxed", "expected"),
    [
        ("occlusion:1-2", 1, "Under occlusion, the answer may be hidden in the 1 of 2 samples"),
        ("rotate:3-4", 2, "Under rotate:4, questions about directions may"),
        ("shadow:1+photocopy:2", 2, "questions about colours may"),
        ("occlusion:1-2", 2, None),
        ("rotate:3", 0, None),
    ],
)
def test_findings_and_the_terminal_say_where_the_answer_may_be_gone(run, perturb, boxed, expected):
    results = run(perturb, boxed=boxed)
    found = [finding.text for finding in caution_findings(*panels_of(results.runs))]
    assert len(found) == bool(expected)
    if expected:
        assert expected in found[0]
        assert found[0] in " ".join(results.render().split())


@pytest.mark.parametrize(
    ("chain", "unit", "ticks"),
    [
        ("shadow:3+downscale:side=[200,400]", "pixels", ["400", "200"]),
        ("downscale:3-4+shadow:3", "pixels", ["400", "256"]),
        ("downscale:3-4+rotate:degrees=180", "severity", ["3", "4"]),
    ],
)
def test_a_chain_with_one_range_is_one_curve(run, chain, unit, ticks):
    [panel] = panels_of(run(chain, "shadow:3+downscale:5").runs)
    [plot] = scores.curves(panel).plots
    plot.draw(axes := Figure().add_subplot())
    assert axes.get_xlabel() == unit
    assert [t.get_text() for t in axes.get_xticklabels()] == ["clean", *ticks]
    assert list(axes.lines[0].get_ydata()) == [100, 100, 0]


def test_findings_and_the_terminal_say_which_sizes_were_never_tested(run):
    results = run("downscale:side=[1280,700,699]")
    [found] = (finding.text for finding in caution_findings(*panels_of(results.runs)))
    assert "2 under downscale:side=1280, 2 under downscale:side=700. " in found
    assert found in " ".join(results.render().split())
