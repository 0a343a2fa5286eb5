"""Drops split by outcome, the reading beside a score, and the other measures."""

from dataclasses import replace

import numpy as np
import pytest
from support.colours import read_colour, run
from support.synthetic_runs import cell, right, synthetic_run

from eyechart.core.errors import InputError
from eyechart.core.samples import ROTATION_OF
from eyechart.report.findings import caution_findings, main_findings, overview_row
from eyechart.report.page import write_report
from eyechart.report.runs import panels_of
from eyechart.report.tables import score_table
from eyechart.report.terminal import summary_text
from eyechart.report.views import named_table, table_names

NOISE = "gaussian_noise:3"


def with_outcomes(perturbation, **counts):
    outcomes = [name for name, count in counts.items() for _ in range(count)]
    scores = [{"right": 100, "partial": 30, "error": None}.get(name, 0) for name in outcomes]
    return cell(perturbation, scores, outcome=[None if o == "error" else o for o in outcomes])


def measured(*cells, metric="vqa", **better):
    return replace(synthetic_run(*cells, metrics={"d": metric}), measures=better)


def said(stored):
    """The terminal's text, and the findings'."""
    (panel,) = panels_of([stored])
    found = [*main_findings(panel), *caution_findings(panel)]
    findings = " ".join(f"{one.headline} {one.text}" for one in found)
    return " ".join(summary_text([stored]).split()), findings


def test_a_drop_is_split_by_outcome_on_the_samples_that_both_sides_have():
    noisy = with_outcomes(NOISE, right=4, partial=1, abstained=3, wrong=2)
    table = named_table(
        [synthetic_run(with_outcomes("clean", right=8, wrong=12), noisy)], "outcomes"
    )
    rows = table[table["perturbation"] == NOISE].set_index("outcome")
    assert rows["count"].to_dict() == {"right": 4, "partial": 1, "wrong": 2, "abstained": 3}
    assert set(rows["n"]) == {10}
    assert list(rows["change"]) == pytest.approx([-40, 10, 0, 30])
    assert list(rows["pdr"].fillna(0)) == pytest.approx([0, 70 / 8, 0, 300 / 8])
    assert (rows["share_low"] < rows["share"]).all() and (rows["share"] < rows["share_high"]).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_shares_add_up_to_all_and_the_parts_to_the_pdr(seed):
    random, names = np.random.default_rng(seed), ["right", "partial", "wrong", "blocked", "error"]
    cells = []
    for spec in ("clean", NOISE):
        own = with_outcomes(
            spec, **dict(zip(names, random.multinomial(40, [0.2] * 5), strict=True))
        )
        cells.append(own.assign(sample=random.permutation(own["sample"].to_numpy())))
    stored = synthetic_run(*cells)
    sums = named_table([stored], "outcomes").groupby("perturbation")[["share", "pdr"]].sum()
    assert list(sums["share"]) == pytest.approx([100, 100])
    assert sums["pdr"][NOISE] == pytest.approx(score_table([stored])["pdr"][1])


@pytest.mark.parametrize(
    ("counts", "remark"),
    [
        ({"blocked": 192}, "192 of 192 replies blocked (all of the drop)"),
        (
            {"right": 137, "cut_off": 45, "wrong": 10},
            "45 of 192 replies cut off (most of the drop)",
        ),
        ({"abstained": 20, "wrong": 172}, "20 of 192 replies abstained (part of the drop)"),
    ],
)
def test_unanswered_replies_are_said_wherever_their_drop_is(counts, remark, tmp_path):
    stored = synthetic_run(with_outcomes("clean", right=192), with_outcomes(NOISE, **counts))
    terminal, findings = said(stored)
    assert remark in terminal and findings.count(remark) == 2
    assert overview_row(panels_of([stored])[0])["note"] == remark


def test_replies_cut_off_on_clean_images_are_said_and_a_rare_abstention_is_not():
    noisy = with_outcomes(NOISE, abstained=1, wrong=191)
    for text in said(synthetic_run(with_outcomes("clean", right=147, cut_off=45), noisy)):
        assert "45 of 192 replies cut off" in text and "abstained" not in text


def test_a_part_of_the_data_has_its_own_remarks():
    cells = with_outcomes("clean", right=4), with_outcomes(NOISE, right=2, blocked=2)
    stored = synthetic_run(*cells, columns=[{"kind": kind} for kind in "aabb"])
    notes = score_table([stored], by="kind")["note"].fillna("")
    assert list(notes) == ["", "", "", "2 of 2 replies blocked (all of the drop)"]


def test_a_question_with_rotated_options_has_its_worst_outcome():
    stored = synthetic_run(
        with_outcomes("clean", right=3, abstained=1), columns=[{ROTATION_OF: q} for q in "aabb"]
    )
    table = named_table([stored], "outcomes")
    assert table[["outcome", "n", "count"]].to_numpy().tolist() == [
        ["right", 2, 1],
        ["abstained", 2, 1],
    ]


def test_a_run_without_outcomes_still_reports(tmp_path):
    stored = synthetic_run(cell("clean", right(8, 8)), cell(NOISE, right(2, 8)))
    write_report([stored], tmp_path / "report.html")
    assert "outcomes" not in table_names([stored]) and "reading" not in score_table([stored])
    with pytest.raises(InputError, match="rescore"):
        named_table([stored], "outcomes")


@pytest.mark.parametrize(
    ("scores", "readings", "remark"),
    [
        (right(10, 20), right(19, 20), "mostly wording: reading 100.0 to 95.0"),
        ([90] * 20, right(10, 20), "the score hides lost answers: reading 100.0 to 50.0"),
        (right(10, 20), right(12, 20), None),
        (right(19, 20), right(20, 20), None),
    ],
)
def test_a_change_that_the_reading_does_not_share_is_said(scores, readings, remark):
    cells = cell("clean", [100] * 20, reading=100.0), cell(NOISE, scores, reading=readings)
    stored = measured(*cells, reading="higher")
    row = score_table([stored]).iloc[1]
    assert row["reading_low"] < row["reading"] == np.mean(readings)
    assert row["note"] == remark if remark else row.isna()["note"]
    assert all((remark or "") in text for text in said(stored))


def test_a_gain_in_cider_from_shorter_captions_is_said():
    clean = cell("clean", [24] * 20, content=40.0, words=26.0)
    jpeg = cell("jpeg_compression:5", [43] * 20, content=36.0, words=14.0)
    terminal, findings = said(measured(clean, jpeg, metric="cider", content="higher", words=None))
    assert "mostly wording or length: content 40.0 to 36.0, words 26.0 to 14.0" in terminal
    assert "Wording or length explains most of the change under jpeg_compression:5" in findings


def test_measures_have_means_directions_and_paired_changes():
    clean = cell("clean", right(4, 4), margin=[-2.0, 0, 2, 400])
    noisy = cell(NOISE, [0, 0, None], margin=[-3.0, -5, None], blur=[1.0, 2, None])
    table = named_table([measured(clean, noisy, margin="higher", blur=None)], "measures")
    assert table[["measure", "n", "mean"]].to_numpy().tolist() == [
        ["margin", 4, pytest.approx(100)],
        ["margin", 2, pytest.approx(-4)],
        ["blur", 2, 1.5],
    ]
    assert table["better"][0] == "higher" and table["mean_change"][1] == pytest.approx(-3)
    assert (table["mean_low"] < table["mean"]).all() and list(table["mean_errors"]) == [0, 1, 1]


def test_a_model_that_refuses_and_one_that_rewords_are_told_apart(colours, tmp_path):
    def model(images, prompt):
        colour = read_colour(images, prompt)
        if colour == "grey":
            return "I cannot tell from this image."
        return f"It is {colour}." if np.asarray(images[0]).std((0, 1)).max() > 1 else colour

    perturb = ["gaussian_noise:1", "impulse_noise:5"]
    results = run(model=model, data=f"{colours}:metric=exact", perturb=perturb, out=tmp_path)
    notes = results.table().set_index("perturbation")["note"]
    assert notes["gaussian_noise:1"] == "mostly wording: reading 100.0 to 100.0"
    assert notes["impulse_noise:5"] == "12 of 12 replies abstained (all of the drop)"
