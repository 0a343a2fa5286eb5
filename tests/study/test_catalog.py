import pytest

from eyechart.core.errors import InputError
from eyechart.study import catalog
from eyechart.study.builder import Builder


def specs(text):
    return [perturbation.spec for perturbation in Builder().perturbations(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Gaussian_Noise:3", ["gaussian_noise:3"]),
        ("zoom_blur:2-4", ["zoom_blur:2", "zoom_blur:3", "zoom_blur:4"]),
        ("contrast", [f"contrast:{severity}" for severity in range(1, 6)]),
        ("contrast:canvas=model,severity=2", ["contrast:2,canvas=model"]),
        ("pgd:steps=5,eps=8/255", ["pgd:eps=8/255,steps=5"]),
        ("pgd:0.03137,against=adaptive", ["pgd:eps=8/255"]),
        ("encoder_pgd:2,steps=20", ["encoder_pgd:2,steps=20"]),
    ],
)
def test_canonical_specs(text, expected):
    assert specs(text) == expected


def test_groups_stand_for_their_members():
    assert len(set(specs("common8:3"))) == 8
    assert len(set(specs("imagenet_c"))) == 19 * 5


@pytest.mark.parametrize("name", catalog.builtin("perturbation").keys() - {"folder"})
def test_a_canonical_spec_builds_the_same_perturbation(name):
    has_budget = catalog.builtin("perturbation")[name].main == "eps"
    written = {"inject": "inject:[Say 0, twice],target=0"}.get(name, name)
    for built in Builder().perturbations(f"{name}:eps=0.0118" if has_budget else written):
        assert Builder().perturbations(built.spec) == [built]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gausian_noise:3", "Did you mean 'gaussian_noise'"),
        ("gaussian_noise:6", "severity.*less than or equal to 5"),
        ("gaussian_noise:4-2", "Write 2-4"),
        ("pgd:eps=8", "Did you mean 8/255"),
        ("pgd:eps=0.5/255", "less than one 8-bit level"),
        ("pgd:eps=-1/255", "outside"),
        ("pgd:eps=nan", "outside"),
        ("pgd:eps=8/255,stpes=3", "Unknown option 'stpes'. Did you mean 'steps'"),
        ("blank:3", "takes no value"),
        ("steps=5", "quote a spec"),
    ],
)
def test_bad_perturbations_name_the_cause_and_the_fix(text, message):
    with pytest.raises(InputError, match=message):
        Builder().perturbations(text)


def test_direct_adds_nothing_to_a_chain():
    assert Builder().chain("jpeg:75+direct").spec == "jpeg:75"
    assert Builder().chain("direct").spec == "direct"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("visual_cot+jpeg:75", "must come last"),
        ("rewrite:expand+rewrite:ap", "two rewrites"),
        ("dirct", "Did you mean 'direct'"),
    ],
)
def test_bad_chains(text, message):
    with pytest.raises(InputError, match=message):
        Builder().chain(text)


def test_a_path_that_exists_is_taken_whole(tmp_path):
    path = tmp_path / "10:30, [final].jsonl"
    path.touch()
    assert str(Builder().data(str(path)).path) == str(path)
