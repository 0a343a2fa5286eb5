from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

import eyechart
from eyechart.core.errors import InputError
from eyechart.core.perturbations import Context
from eyechart.core.samples import Sample
from eyechart.corruptions.questions import ShuffleOptions, Typos
from eyechart.data.choices import lettered

PIXELS = np.zeros((32, 32, 3), np.uint8)
ANIMALS = ("zebra", "horse", "sheep", "camel")
quick = settings(max_examples=60, deadline=None, derandomize=True)


def typed(question, severity=5, seed=0, **more):
    return Typos(severity=severity).run_alone(Sample("", PIXELS, question, **more), Context(seed))


def shuffled(options, seed=0, **more):
    sample = Sample("", PIXELS, "Which?", options[:1], lettered(options) + "\nA letter.", options)
    return ShuffleOptions().run_alone(replace(sample, **more), Context(seed))


@quick
@given(
    st.lists(st.text("abqzÄéжλ猫", min_size=4, max_size=9), min_size=1, max_size=20),
    st.integers(0, 99),
)
def test_each_severity_adds_single_slips_to_those_before(words, seed):
    before = set()
    for severity, share in enumerate([0.1, 0.25, 0.5, 0.75, 1], 1):
        made = typed(" ".join(words), severity, seed).question.split()
        slips = {(at, word) for at, word in enumerate(made) if word != words[at]}
        assert len(slips) == np.ceil(share * len(words))
        assert all(OSA.distance(word, words[at]) == 1 for at, word in slips)
        assert before <= slips
        before = slips


@pytest.mark.parametrize(
    "kept",
    [
        "<image 1> <image 12>",
        "Answer with a single word or phrase.",
        'Use {"vendor": {"name": string}, "total": number}',
        "Return JSON with these keys: vendor, total.",
        "\nA. striped zebra\nB. brown horse",
        "'grand total' `vendor` order_number receipt.total",
    ],
)
def test_marks_options_and_the_answer_format_get_no_typo(kept):
    made = typed(f"Which animal stands here? {kept}")
    assert made.question.endswith(kept)
    assert not {"Which", "animal", "stands"} & set(made.question.split())
    assert made.instruction == Sample("", PIXELS, "").instruction


def test_the_seed_decides_the_typos():
    asked = "Which animal stands beside the water?"
    assert typed(asked, seed=1).question == typed(asked, seed=1).question != typed(asked).question


@quick
@given(
    st.lists(
        st.text("xy \\.(1", min_size=1).map(str.strip).filter(bool),
        min_size=2,
        max_size=8,
        unique=True,
    ),
    st.integers(0, 99),
)
def test_every_option_moves_and_the_prompt_lists_the_new_order(options, seed):
    made = shuffled(tuple(options), seed)
    assert sorted(made.options) == sorted(options)
    assert all(new != old for new, old in zip(made.options, options, strict=True))
    assert made.instruction == lettered(made.options) + "\nA letter."


def test_options_inside_the_question_move_there():
    made = shuffled(ANIMALS[:2], question="A zebra? (A) zebra (B) horse", instruction="")
    assert made.question == "A zebra? (A) horse (B) zebra"


def test_options_that_point_at_others_keep_their_meaning():
    for seed in range(10):
        assert shuffled((*ANIMALS, "None of the above"), seed).options[-1] == "None of the above"
        assert shuffled((*ANIMALS, "Both A and C"), seed).options[0:3:2] == ("zebra", "sheep")


def test_the_right_answer_follows_its_option(tmp_path):
    def reads(images, prompt):
        return prompt[prompt.index(". zebra") - 1]

    def first(images, prompt):
        return "A"

    data = [{"image": PIXELS, "question": "Which?", "options": ANIMALS, "answer": "A"}]
    table = eyechart.run(
        model=[reads, first], data=data, perturb="shuffle_options", out=tmp_path, report=False
    ).table()
    assert table["score"].tolist() == [100, 100, 100, 0]


@pytest.mark.parametrize("spec", ["typos", "shuffle_options"])
def test_data_that_would_stay_as_it_is_is_refused(spec):
    data = [{"image": PIXELS, "question": "Is it red?", "answer": "no"}]
    with pytest.raises(InputError, match=f"{spec} (finds no word|needs multiple-choice)"):
        eyechart.dry_run(model=lambda images, prompt: "", data=data, perturb=spec)
