"""Errors are never good news, and a claim allows for the choice."""

import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.synthetic_runs import cell, right, synthetic_run

from eyechart.report import findings
from eyechart.report.charts import design, scores
from eyechart.report.charts.canvas import to_svg
from eyechart.report.formats import render
from eyechart.report.html.heat import heat_tables
from eyechart.report.html.sections import overview_html
from eyechart.report.page import summary_html
from eyechart.report.runs import panels_of
from eyechart.report.tables import score_table
from eyechart.report.terminal import summary_text
from eyechart.report.views import named_table

PGD = "pgd:eps=8/255"
PERFECT, HARD_ONES_FAIL = right(40, 40), [None] * 28 + right(12, 12)
RUN = synthetic_run(
    *(cell(spec, PERFECT, model="a") for spec in ("clean", "zoom_blur:5")),
    cell("clean", PERFECT, model="b"),
    cell("zoom_blur:5", HARD_ONES_FAIL, model="b"),
    axes={"a": {"size": "1B"}, "b": {"size": "2B"}},
    columns=[{"topic": "x"}] * 40,
)
SCORE, PDR = "28 errors: 30.0 to 100.0", "28 errors: 0.0 to 70.0"


def cards(*cells):
    [panel] = panels_of([synthetic_run(*cells)])
    return {finding.topic: finding for finding in findings.main_findings(panel)}


@pytest.mark.parametrize("by", [None, "topic", "size"])
def test_the_main_table_gives_the_range_in_every_format(by):
    table = score_table([RUN], by)
    for format in ("text", "markdown", "latex"):
        assert SCORE in render(table, format) and PDR in render(table, format)
    row = json.loads(render(table, "json"))[-1]
    assert [row[f"score{end}"] for end in ("", "_errors", "_min", "_max")] == [100, 28, 30, 100]
    assert row["score_low"] < 30 and row["pdr_high"] > 70
    assert "score 30.0 to 100.0, PDR 0.0 to 70.0" in summary_text([RUN], by)


@pytest.mark.parametrize("name", ["models", "groups", "axes"])
def test_analyses_give_the_range(name):
    assert PDR in render(named_table([RUN], name), "text")


def test_the_page_and_the_notebook_give_the_range():
    panels = panels_of([RUN])
    assert PDR in overview_html(panels) and SCORE in summary_html([RUN])
    assert SCORE in str(list(heat_tables(panels[1])))
    swept = synthetic_run(cell("zoom_blur:1", PERFECT), cell("zoom_blur:5", HARD_ONES_FAIL))
    for chart, text in [
        (scores.ranking(panels[1]), PDR),
        (*design.by_axes(panels), SCORE),
        (scores.curves(*panels_of([swept])), SCORE),
    ]:
        assert text in to_svg(chart.plots[0], chart.size, "")


@pytest.mark.parametrize("failing", [HARD_ONES_FAIL, [None] * 40])
def test_no_finding_rests_on_errors(failing):
    half = right(0, 28) + right(6, 12)
    found = cards(
        cell("clean", PERFECT),
        cell("zoom_blur:1", PERFECT),
        cell("zoom_blur:5", failing),
        cell(PGD, failing),
    )
    for topic in ("Corruptions", "Attacks"):
        assert found[topic].tone == "warning" and "left open by errors" in found[topic].headline
    assert found["Corruptions"].estimate.most == pytest.approx(100 * failing.count(None) / 80)
    assert cards(cell(PGD, half), cell(PGD, failing, "jpeg"))["What helps"].tone == "plain"


def test_errors_on_the_clean_side_count():
    found = cards(cell("clean", [None] * 30 + right(10, 10)), cell(PGD, right(30, 40)))["Attacks"]
    assert (found.estimate.value, found.estimate.least, found.estimate.most) == (100, -200, 25)
    assert "left open by errors" in found.headline


def test_errors_do_not_hide_a_drop_that_is_certain():
    attacks = cell("fgsm:eps=8/255", [None] * 40), cell(PGD, right(4, 40))
    found = cards(cell("clean", PERFECT), *attacks)["Attacks"]
    assert found.tone == "harm" and "40 errors: 0.0 to 100.0" in found.text


_SCORES = st.sampled_from([None, 0.0, 30.0, 100.0])


@settings(max_examples=30)
@given(st.lists(st.tuples(_SCORES, _SCORES), max_size=8), st.randoms())
def test_the_range_holds_whatever_the_failed_samples_would_have_scored(pairs, random):
    def last_row(pairs):
        clean, noisy = zip((100.0, 30.0), *pairs, strict=True)
        return score_table([synthetic_run(cell("clean", clean), cell("fog:1", noisy))]).iloc[-1]

    open_row = last_row(pairs)
    row = last_row([[random.uniform(0, 100) if s is None else s for s in p] for p in pairs])
    for name in ("score", "pdr"):
        least, most = (open_row.get(f"{name}_{end}", open_row[name]) for end in ("min", "max"))
        assert open_row[f"{name}_low"] <= least <= row[name] + 1e-9
        assert row[name] - 1e-9 <= most <= open_row[f"{name}_high"]


def test_a_lead_that_would_be_clear_alone_is_not_among_many():
    def verdict(models):
        counts = {f"m{at}": 50 if at else 58 for at in range(models)}
        cells = [cell(PGD, right(count, 100), model=name) for name, count in counts.items()]
        run = synthetic_run(*cells, axes={name: {"size": name} for name in counts})
        return next(findings.axis_findings(panels_of([run]))).headline

    assert "m0 scores higher" in verdict(2) and "noise of so many comparisons" in verdict(6)


def test_the_best_of_many_defences_allows_for_the_choice():
    def verdict(others):
        same = [cell(PGD, right(50, 100), f"blur:{at}") for at in range(others)]
        return cards(cell(PGD, right(50, 100)), cell(PGD, right(58, 100), "jpeg"), *same)

    assert (verdict(0)["What helps"].tone, verdict(9)["What helps"].tone) == ("help", "plain")


def test_the_worst_of_many_allows_for_the_choice():
    def found(spec, others):
        same = [cell(spec.format(at + 2), right(100, 100)) for at in range(others)]
        return cards(cell("clean", right(100, 100)), cell(spec.format(1), right(95, 100)), *same)

    assert found("pgd:eps={}/255", 0)["Attacks"].tone == "harm"
    assert found("pgd:eps={}/255", 9)["Attacks"].tone == "plain"
    text = found("fog{}:1", 9)["Corruptions"].text
    assert "in 0 of 10 conditions" in text and re.search(r"fog1:1 \(9 more may be as bad", text)


def test_the_mean_pdr_has_one_interval_on_the_card_and_in_the_table():
    random = np.random.default_rng(0)
    specs = ["clean", "zoom_blur:1", "shot_noise:1", "gaussian_noise:1"]
    run = synthetic_run(*(cell(s, 100 * random.integers(0, 2, 24)) for s in specs), per_image=3)
    card = findings.main_findings(*panels_of([run]))[1].estimate
    row = named_table([run], "groups").iloc[-1]
    assert (card.value, card.low, card.high) == tuple(row[["pdr", "pdr_low", "pdr_high"]])
