import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from support import colours as study
from support.synthetic_runs import cell, right, synthetic_run

import eyechart
from eyechart.core.errors import InputError
from eyechart.report.compare import compare


def run(clean, noisy, model="m", **more):
    cells = cell("clean", clean, model=model), cell("zoom_blur:3", noisy, model=model)
    return synthetic_run(*cells, **more)


BASE = run(right(80, 100), right(60, 100))


def test_a_real_drop_is_a_regression_whatever_the_two_models_are_called():
    cells = compare(BASE, run(right(79, 100), right(45, 100), model="tuned"))
    assert cells["drop"].tolist() == pytest.approx([1, 15])
    assert cells["regression"].tolist() == [False, True]
    assert cells["regression"].dtype == cells["incomplete"].dtype == bool
    assert not cells["incomplete"].any()


def test_a_tolerated_drop_or_a_gain_is_no_regression():
    assert not compare(BASE, run(right(100, 100), right(45, 100)), max_drop=15)["regression"].any()


def test_the_threshold_is_corrected_for_the_number_of_cells():
    def p_adjusted(cells):
        base, new = [right(60, 100)] * cells, [right(54, 100)] + [[0] * 3 + right(60, 97)] * cells
        base, new = (
            synthetic_run(*(cell("clean", run[at], data=f"d{at}") for at in range(cells)))
            for run in (base, new)
        )
        return compare(base, new)["p_adjusted"][0]

    assert [p_adjusted(1), p_adjusted(20)] == pytest.approx([2**-6, 1.5 * 20 * 2**-6])


def grid(scores, cells, per_image=1):
    specs = ["clean", *(f"fog{number}:1" for number in range(cells - 1))]
    return synthetic_run(*(cell(spec, scores) for spec in specs), per_image=per_image)


def passes(table):
    return not (table["regression"] | table["incomplete"]).any()


@pytest.mark.parametrize(
    ("images", "questions", "cells"), [(8, 1, 1), (8, 1, 11), (8, 1, 200), (6, 20, 9)]
)
def test_a_total_failure_is_a_regression_whatever_the_number_of_cells(images, questions, cells):
    good, bad = (grid([score] * images * questions, cells, questions) for score in (100, 0))
    table = compare(good, bad)
    assert table["regression"].all() and len(table) == cells
    assert table["p_pooled"][0] == pytest.approx(min(cells, 3) * 2**-images)
    assert passes(compare(good, good)) and passes(compare(bad, good))


def test_cells_on_the_same_images_are_no_more_evidence():
    assert passes(compare(grid(right(50, 50), 30), grid(right(47, 50), 30)))


@pytest.mark.parametrize(
    ("base", "new", "needed"),
    [(right(3, 3), right(3, 3), 6), (right(5, 5), right(0, 5), 6), (right(2, 8), right(0, 8), 24)],
)
def test_a_gate_that_cannot_fail_does_not_pass(base, new, needed):
    table = compare(grid(base, 4), grid(new, 4))
    assert table["incomplete"].all() and not table["regression"].any()
    assert f"at least {needed} images" in table.attrs["summary"]


def test_a_pass_says_what_it_cannot_rule_out():
    # Tango's bound where no answer changed: z² / (n + z²).
    summary = compare(grid(right(8, 8), 2), grid(right(8, 8), 2)).attrs["summary"]
    assert "may still have lost up to 32.4 points" in summary


def test_identical_runs_on_8_images_pass_whatever_they_score():
    assert passes(compare(grid(right(3, 8), 11), grid(right(3, 8), 11)))


@pytest.mark.parametrize(("count", "max_drop"), [(0, 0), (8, 100), (4, 50)])
def test_a_gate_that_no_run_could_fail_does_not_pass(count, max_drop):
    same = grid(right(count, 8), 11)
    table = compare(same, same, max_drop)
    assert not passes(table) and "no run could fail" in table.attrs["summary"]


def test_the_minimum_score_holds_for_every_cell_of_new_but_the_controls():
    counts = {"clean": 80, "zoom_blur:3": 60, "blank": 0, "shot_noise:1": 50}
    new = synthetic_run(*(cell(spec, right(count, 100)) for spec, count in counts.items()))
    assert passes(compare(BASE, new, min_score=50))
    table = compare(BASE, new, min_score=61)
    assert table["perturbation"][table["regression"]].tolist() == ["zoom_blur:3", "shot_noise:1"]
    assert "scores 60.0, below the minimum of 61" in table["note"][1]


def test_errors_in_base_keep_the_gate_shut():
    table = compare(run(right(80, 100), [None] * 60 + right(0, 40)), BASE)
    assert table["incomplete"].tolist() == [False, True] and not table["regression"].any()
    assert table.loc[1, ["drop", "drop_min", "drop_max"]].tolist() == [0, -60, 0]
    assert "errors in BASE: 60, so it scores 0.0 to 60.0" in table["note"][1]


def test_two_strategies_are_compared():
    base, new = (
        synthetic_run(cell("clean", right(9, 20)), cell("clean", right(count, 20), strategy))
        for count, strategy in [(20, "prompt:ap"), (2, "jpeg")]
    )
    table = compare(base, new)
    assert table["strategy"][table["regression"]].tolist() == ["prompt:ap -> jpeg"]


def test_an_edited_prompt_is_compared():
    table = compare(BASE, run(right(40, 100), right(60, 100), question="And this?"))
    assert table[["n", "drop", "regression"]].to_numpy().tolist() == [[100, 40, 1], [100, 0, 0]]
    assert set(table["note"]) == {"asked in other words"}


def test_ids_that_shifted_do_not_mispair_the_questions_on_one_image():
    questions = [f"Is it {number}?" for number in range(20)]
    base = synthetic_run(cell("clean", right(1, 20)), per_image=2, question=questions)
    questions[:2] = questions[1::-1]
    new = synthetic_run(cell("clean", [0, *right(1, 19)]), per_image=2, question=questions)
    assert compare(base, new).loc[0, ["n", "drop", "note"]].fillna("").tolist() == [20, 0, ""]


def test_two_checkouts_of_one_file_are_compared(colours, tmp_path):
    copy = shutil.copytree(colours.parent, tmp_path / "checkout") / colours.name
    base = study.run(model=study.read_colour, data=str(colours), out=tmp_path / "base")
    new = study.run(model=lambda images, prompt: "pink", data=str(copy), out=tmp_path / "new")
    table = eyechart.compare(base, new)
    assert table[["n", "drop", "regression"]].to_numpy().tolist() == [[12, 100, True]]


def test_several_models_are_matched_by_name():
    def made(*models):
        return synthetic_run(*(cell("clean", right(n, 50), model=m) for m, n in models))

    cells = compare(made(("a", 40), ("b", 10), ("c", 5)), made(("b", 10), ("a", 40)))
    assert cells["drop"][:2].tolist() == [0, 0]
    assert cells["incomplete"].tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("new", "n", "note"),
    [
        (synthetic_run(cell("clean", right(80, 100))), 0, "lacks this cell"),
        (run(right(80, 100), right(60, 90)), 90, "lacks samples"),
        (run(right(80, 100), [None] * 60 + right(0, 40)), 40, "errors in NEW: 60"),
        (run(right(80, 100), right(60, 100), study={"seed": 1}), 0, "seed 1"),
    ],
)
def test_what_the_new_run_lacks_does_not_pass_silently(new, n, note):
    cells = compare(BASE, new)
    assert cells["incomplete"].tolist() == [False, True]
    assert (cells["n"][1], cells["missing"][1]) == (n, 100 - n)
    assert note in cells["note"][1]


def test_samples_are_paired_by_what_they_are_and_not_by_their_order():
    new = run(right(80, 100), right(60, 100))
    new.samples.loc[0, "image_key"] = "another image"
    new.samples[:] = new.samples[::-1].to_numpy()
    cells = compare(BASE, new)
    assert cells[["n", "missing", "drop"]].to_numpy().tolist() == [[99, 1, 0]] * 2


@pytest.mark.parametrize("other", [{"metrics": {"d": "vqa"}}, {"answers": [["dog"]] * 100}])
def test_runs_with_nothing_in_common_are_refused(other):
    with pytest.raises(InputError, match="no cell with shared samples"):
        compare(BASE, run(right(80, 100), right(60, 100), **other))


def test_new_is_scored_by_the_metric_of_base_and_left_as_it_is(colours, tmp_path):
    def wordy(images, prompt):
        return f"It is {study.read_colour(images, prompt)} all over"

    base = study.run(model=study.read_colour, data=colours, metric="exact", out=tmp_path / "base")
    new = study.run(model=wordy, data=colours, metric="contains", out=tmp_path / "new")
    stored = (new.folder / "results.sqlite").read_bytes()
    table = eyechart.compare(base, new)
    assert table[["metric", "new", "regression"]].to_numpy().tolist() == [["exact", 0, True]]
    assert passes(eyechart.compare(new, base))
    assert (new.folder / "results.sqlite").read_bytes() == stored


def test_a_base_that_an_older_version_of_the_metric_scored_is_scored_again(colours, tmp_path):
    base, new = (study.run(model=study.read_colour, data=colours, out=tmp_path / n) for n in "ab")
    with closing(sqlite3.connect(base.folder / "results.sqlite")) as db:
        db.executescript("UPDATE data SET scorer = 'old'; UPDATE records SET scorer = 'old'")
    assert passes(eyechart.compare(base.folder, new))


def test_only_a_judge_may_have_another_key():
    base, new = (replace(BASE, scorers={"d": key}) for key in "ab")
    assert passes(compare(*(replace(run, judged=frozenset("d")) for run in (base, new))))
    with pytest.raises(InputError, match="another version"):
        compare(base, new)


def test_definitions_of_severity_are_not_mixed_where_they_differ():
    small, large = (run(right(9, 9), right(5, 9), width=side, height=640) for side in (640, 641))
    assert passes(compare(replace(small, severity="pixels"), small))
    with pytest.raises(InputError, match="--severity pixels"):
        compare(replace(large, severity="pixels"), large)


def test_several_runs_on_one_side_are_refused_and_not_cut_to_the_first():
    worse = run(right(0, 100), right(0, 100))
    with pytest.raises(InputError, match="one run"):
        eyechart.compare(eyechart.Results([BASE]), eyechart.Results([BASE, worse]))


def test_captions_scored_with_other_corpus_weights_are_not_compared(tmp_path):
    rows = [
        {"image": np.full((4, 4, 3), n, np.uint8), "captions": [f"a red thing of kind {n % 3}"]}
        for n in range(8)
    ]

    def captioned(metric, limit):
        given = {"data": rows, "metric": metric, "limit": limit, "report": False}
        out = tmp_path / f"{len(metric)}-{limit}"
        return eyechart.run(model=lambda images, prompt: "a thing of kind 1", out=out, **given)

    assert eyechart.compare(captioned("cider", 6), captioned("cider", 8))["drop"].tolist() == [0]
    with pytest.raises(InputError, match="other corpus weights"):
        eyechart.compare(*(captioned("cider:corpus=sample", limit) for limit in (6, 8)))


def test_a_minimum_score_given_as_a_share_is_refused():
    with pytest.raises(InputError, match="Did you mean 90"):
        compare(BASE, BASE, min_score=0.9)
