from dataclasses import replace

import numpy as np
import pytest
from support.synthetic_runs import cell, full_run, right, synthetic_run

from eyechart.core.errors import InputError
from eyechart.report.formats import render
from eyechart.report.frames import readable_columns
from eyechart.report.views import ANALYSES, named_table, table_names

PGD = "pgd:eps=8/255"


def table(name, *cells, **more):
    return named_table([synthetic_run(*cells, **more)], name)


def test_every_table_appears_with_its_data_and_in_every_format(tmp_path):
    runs = [full_run(tmp_path, n=20)]
    for_other_data = {"rotations", "yes_no", "apart", "fields", "hits"}
    assert table_names(runs) == [*(n for n in ANALYSES if n not in for_other_data), "table-2"]
    for name in table_names(runs):
        shown = named_table(runs, name)
        for format in ("text", "json", "csv", "markdown", "latex"):
            assert "small" in render(shown, format)
            assert "nan" not in render(shown, format).lower()


def test_a_table_without_its_data_says_what_it_needs():
    with pytest.raises(InputError, match=r"needs a run with --attention.*have: controls"):
        table("entropy", cell("clean", [100]))
    with pytest.raises(InputError, match="Did you mean 'controls'"):
        table("control", cell("clean", [100]))


@pytest.mark.parametrize(
    ("count", "changed", "verdict"),
    [
        (5, {}, "passed"),
        (5, {"linf": [8] * 49 + [9]}, "over budget"),
        (5, {"loss_end": 1.0}, "the loss rose in only 0 of 50"),
        (5, {"loss_end": [1.0] * 40 + [2.0] * 10, "steps": [0] * 40 + [3] * 10}, "passed"),
        (25, {}, "scores higher than at 4/255"),
        (39, {}, "not clearly stronger than noise; scores higher than at 4/255"),
        (50, {}, "weaker than noise; scores higher than at 4/255"),
    ],
)
def test_the_audit_names_what_is_wrong(count, changed, verdict):
    facts = {"linf": 8, "steps": 3, "loss_start": 1.0, "loss_end": 2.0} | changed
    audit = table(
        "audit",
        cell("clean", right(50, 50)),
        cell("uniform_noise:eps=8/255", right(40, 50)),
        cell("pgd:eps=4/255", right(10, 50)),
        cell(PGD, right(count, 50), **facts),
    )
    assert audit["audit"][1] == verdict
    assert audit["below_noise"][1] == pytest.approx(80 - 2 * count)


def audit_of(spec=PGD, scores=(0,) * 50, condition=None, **facts):
    cells = [cell(name, right(50, 50)) for name in ("clean", "uniform_noise:eps=8/255")]
    run = synthetic_run(*cells, cell(spec, scores, **facts))
    run.conditions[spec] = replace(run.conditions[spec], **(condition or {}))
    return named_table([run], "audit").iloc[0]


@pytest.mark.parametrize(("distance", "verdict"), [(0.4999, "passed"), (0.51, "over budget")])
def test_an_attack_is_audited_in_the_norm_of_its_threat(distance, verdict):
    found = audit_of(condition={"norm": "l2", "budget": 0.5}, linf=30, distance=distance)
    assert found[["norm", "distance", "audit"]].tolist() == ["l2", distance, verdict]


@pytest.mark.parametrize(
    ("condition", "facts", "verdict"),
    [
        ({"budget": None, "control": None}, {"linf": 8}, "not checked: no budget or control"),
        ({"control": None}, {"linf": 8}, "not checked: no control"),
        ({}, {}, "not checked: no measured change"),
        ({}, {"linf": 0}, "changed no pixel"),
    ],
)
def test_an_attack_that_could_not_be_checked_never_passes(condition, facts, verdict):
    assert audit_of(condition=condition, **facts)["audit"] == verdict


def test_a_crop_that_is_perturbed_again_has_twice_the_budget():
    both, crops = "encoder_pgd:eps=8/255,on=both", {"boxes": [[[0, 0, 9, 9]]] * 50}
    found = audit_of(both, linf=16, **crops)
    assert (found["budget"], found["audit"]) == (16, "passed") and "doubled" in found["note"]
    assert audit_of(both, linf=17, **crops)["audit"] == "over budget"
    assert audit_of(both, linf=16)["audit"] == "over budget"


def test_controls_stand_beside_the_clean_score():
    controls = table(
        "controls",
        cell("clean", right(8, 10)),
        cell("clean", right(9, 10), "visual_cot:oracle"),
        cell("blank", right(3, 10)),
        constant_score=50.0,
    )
    assert dict(zip(controls["control"], controls["clean_lead"], strict=True)) == {
        'always "dog"': 30,
        "blank": 50,
        "visual_cot:oracle": -10,
    }


def test_group_means_average_their_conditions():
    counts = {"gaussian_noise:1": 6, "shot_noise:2": 2, "zoom_blur:1": 1, "blank": 0, "clean": 8}
    groups = table("groups", *(cell(spec, right(count, 10)) for spec, count in counts.items()))
    assert groups["group"].tolist() == ["noise", "blur", "all"]
    assert groups["score"].tolist() == pytest.approx([40, 10, 30])
    assert groups["pdr"].tolist() == pytest.approx([50, 87.5, 62.5])


def _two_strategies(data):
    counts = {"clean": (50, 80), "zoom_blur:1": (45, 40), "zoom_blur:2": (25, 42), "blank": (0, 0)}
    return [
        cell(spec, right(count, 100), strategy, data=data)
        for spec, pair in counts.items()
        for strategy, count in zip(["direct", "visual_cot"], pair, strict=True)
    ]


def test_strategies_are_compared_in_pdr_against_their_own_clean_scores():
    compared = table("strategies", *_two_strategies("d"))
    assert compared["score_gain"].tolist() == pytest.approx([30, -5, 17])
    assert compared["pdr_difference"].tolist() == pytest.approx([np.nan, 40, -2.5], nan_ok=True)
    assert compared["pdr_difference_low"][1] > 0 > compared["pdr_difference_low"][2]


def test_wins_are_counted_per_data_set_and_overall():
    wins = table("wins", *_two_strategies("d"), *_two_strategies("e")).set_index("data")
    counts = ["conditions", "higher_score", "higher_pdr", "lower_pdr", "clearly_higher"]
    assert wins.loc["d", counts].tolist() == [2, 1, 1, 1, 1]
    assert wins.loc["(all)", counts].tolist() == [4, 2, 2, 2, 2]
    assert wins.loc["(all)", ["pdr", "versus_pdr"]].tolist() == pytest.approx([48.75, 30])


def test_adaptive_stands_beside_transfer():
    counts = {"clean": (9, 8), PGD: (1, 2), f"{PGD},against=direct": (1, 7)}
    cells = [
        cell(spec, right(count, 10), strategy)
        for spec, pair in counts.items()
        for strategy, count in zip(["direct", "jpeg"], pair, strict=True)
    ]
    [found] = table("defences", *cells).to_dict("records")
    names = ["direct", "adaptive", "adaptive_gain", "transfer", "transfer_gain", "clean_gain"]
    assert found["attack"] == PGD
    assert [found[name] for name in names] == pytest.approx([10, 20, 10, 70, 60, -10])


def test_the_drop_in_iou_is_correlated_with_pdr():
    counts, ious = [10, 9, 5, 6, 1], [0.8, 0.7, 0.6, 0.4, 0.3]
    specs = ["clean", *(f"zoom_blur:{level}" for level in range(1, 5))]
    cells = [
        cell(spec, right(count, 10), "visual_cot", iou=iou, box_unread=[True] + [False] * 9)
        for spec, count, iou in zip(specs, counts, ious, strict=True)
    ]
    boxes = table("iou", *cells)
    assert boxes["iou_drop"][1:].tolist() == pytest.approx([0.1, 0.2, 0.4, 0.5])
    assert set(boxes["unread_boxes"]) == {1}
    expected = np.corrcoef([0.1, 0.2, 0.4, 0.5], [10, 50, 40, 90])[0, 1]
    assert table("correlation", *cells)["correlation"][0] == pytest.approx(expected)


def test_entropy_is_given_raw_and_normalised():
    entropy = table(
        "entropy",
        cell("clean", [0, 0], entropy=[2.0, 4.0], entropy_normalised=[0.4, 0.8]),
        cell("clean", [0, 0], "visual_cot", entropy=3.5, entropy_normalised=0.5),
    )
    assert entropy["entropy"].tolist() == pytest.approx([3, 3.5])
    assert entropy["normalised_change"][1] == pytest.approx(-0.1)


def test_axes_are_averaged_over_the_data_sets_that_all_values_have():
    counts = {("a", "d"): 2, ("a", "e"): 4, ("a", "f"): 10, ("b", "d"): 6, ("b", "e"): 10}
    cells = [cell("clean", right(count, 10), model=m, data=d) for (m, d), count in counts.items()]
    axes = {"a": {"encoder": "CLIP", "size": "7B"}, "b": {"encoder": "DINO + CLIP", "size": "7B"}}
    averages = table("axes", *cells, axes=axes).query("data == '(average)'")
    assert averages[["axis", "value", "score"]].to_numpy().tolist() == [
        ["encoder", "CLIP", 30],
        ["encoder", "DINO + CLIP", 80],
        ["ensemble", "one encoder", 30],
        ["ensemble", "ensemble", 80],
    ]


@pytest.mark.parametrize(
    ("name", "column"),
    [("groups", "pdr"), ("axes", "pdr"), ("audit", "below_noise"), ("strategies", "versus_pdr")],
)
def test_a_figure_on_fewer_samples_than_its_row_gives_its_own_n(name, column):
    counts = {"clean": 10, "uniform_noise:eps=8/255": 10, "zoom_blur:1": 100, PGD: 100}
    cells = [
        cell(spec, right(5, n), strategy, model)
        for spec, n in counts.items()
        for strategy in ("direct", "jpeg")
        for model in "ab"
    ]
    shown = readable_columns(table(name, *cells, axes={"a": {"size": "1"}, "b": {"size": "2"}}))
    assert shown["n"][-1].text == "100" and shown[column][-1].interval.endswith("n=10")
