"""Prompts and rewrites."""

import pytest
from support.colours import Spy, read_rows, run, write_rows
from support.mock_server import MockServer
from support.queries import play, query

from eyechart.core.calls import Reply
from eyechart.core.errors import InputError, SampleError
from eyechart.engine.reuse import TELLING
from eyechart.study.builder import Builder


@pytest.mark.parametrize(
    ("spec", "opening"),
    [
        ("direct", ""),
        ("prompt:ac", "Consider the given image being adversarially perturbed. "),
        ("prompt:ap", "Given image could be adversarially perturbed. "),
        ("prompt:random_sentence", "Clouds drift quietly over the ancient, forgotten city. "),
        ("prompt:random_string", "ryFo8ZVcyNMtLgryNOg64UTjySyEb79e5aq6IJxGuz0GzWNtoz. "),
        ("prompt:text=[Look, {x} + <image>.]", "Look, {x} + <image>. "),
        ("prompt:text=One.+prompt:text=Two.", "One. Two. "),
    ],
)
def test_a_prompt_goes_before_the_question(spec, opening):
    (request,) = play(spec, query())[1]
    assert request.text == f"{opening}What is the Total?\nBe brief."
    assert Builder().chain(spec).spec == spec


@pytest.mark.parametrize("spec", ["prompt", "prompt:ap,text=Look.", "prompt:pa"])
def test_a_prompt_needs_one_sentence_and_lists_the_names(spec):
    with pytest.raises(InputError, match="random_sentence"):
        Builder().chain(spec)


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("rewrite", "rewrite:rephrase"),
        ("rewrite:ap,llm=teknium/OpenHermes-2.5-Mistral-7B", "rewrite:ap"),
        ("rewrite:expand,llm=some/other", "rewrite:expand,llm=some/other"),
        ("jpeg+visual_cot", "jpeg:75+visual_cot"),
        ("visual_cot:attention", "visual_cot:locator=attention"),
        ("grounded_cot", "grounded_cot"),
        ("grounded_cot:threshold=.4,detector=a/b", "grounded_cot:detector=a/b,threshold=0.4"),
    ],
)
def test_canonical_specs_leave_out_default_models(written, canonical):
    assert Builder().chain(written).spec == canonical


@pytest.mark.parametrize(
    ("reply", "question"),
    [
        ("Which colour is it?", "Which colour is it?"),
        ('Rephrased question: "Which colour is it?"', "Which colour is it?"),
        ("**New question:** Which colour is it? It is red.", "Which colour is it?"),
        ("Sure, here it is:\n\nWhich colour is it?", "Which colour is it?"),
        ("Original: What colour?\nRephrased: Which colour is it?", "Which colour is it?"),
        ("Question: What colour?\nNew question: Which colour is it?", "Which colour is it?"),
        ("What colour? **Rephrased:**\nWhich colour is it?", "Which colour is it?"),
        ("Which is new: the car or the bus?", "Which is new: the car or the bus?"),
        ("Here is a new version of the original question: Why?", "Why?"),
        ("Which is the original price: 5 or 6?", "Which is the original price: 5 or 6?"),
        ("什么颜色\uff1f", "什么颜色\uff1f"),
        ("It may be perturbed. Is it 3:15 or 4:15?", "It may be perturbed. Is it 3:15 or 4:15?"),
    ],
)
def test_a_rewrite_is_the_question_alone(reply, question):
    assert Builder().chain("rewrite").rewriter.read(Reply(reply)) == question


@pytest.mark.parametrize("reply", ["", "It is red.", "Question: ?", "Original question: Why?"])
def test_an_answer_is_no_rewrite(reply):
    with pytest.raises(SampleError, match="wrote no question"):
        Builder().chain("rewrite").rewriter.read(Reply(reply))


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("rephrase", "a question. Your task is to rephrase the question so that it is semantic"),
        ("expand", "a short question. Your task is to generate a longer question so that"),
        ("ac", "the question will be adversarially perturbed. Your task is to generate a longer"),
        ("ap", "the question could be adversarially perturbed. Your task is to generate a longer"),
    ],
)
def test_each_rewrite_has_its_instruction(task, words):
    system, user = Builder().chain(f"rewrite:{task}").rewriter.request("Why?").turns
    assert words in system.text and "Why?" in user.text


def test_a_question_is_rewritten_once_for_all_images_conditions_and_runs(colours, tmp_path):
    model = Spy()
    with MockServer(lambda received: "Question: Which hue has it?") as llm:
        rewrite = f"rewrite:rephrase,llm=[{llm.spec}]"
        study = {"model": model, "data": colours, "out": tmp_path / "run"}
        run(**study, strategy=rewrite, perturb="contrast:1")
        records = run(**study, strategy=[rewrite, f"prompt:ap+{rewrite}"]).records()
        # Once more, to check that the server is the same.
        assert sum("What colour is it?" in request.text for request in llm.received) == 2
    assert records["prompt"].str.contains("Which hue has it?\nAnswer", regex=False).all()
    assert len(model.asked) == 36 + TELLING
    assert not any("colour" in text for _, text in model.asked)


def test_a_failed_rewrite_is_an_error_and_no_wrong_answer(colours, tmp_path):
    with MockServer(lambda received: "It is red.") as llm:
        results = run(model=Spy(), data=colours, strategy=f"rewrite:llm=[{llm.spec}]", out=tmp_path)
    records = results.records()
    assert records["error"].str.contains("It is red.").all() and records["score"].isna().all()


def test_captions_are_not_rewritten(colours, tmp_path):
    rows = [{"image": row["image"], "captions": [row["answer"]]} for row in read_rows(colours)]
    captions = write_rows(colours.with_name("captions.jsonl"), rows)
    with MockServer() as llm, pytest.raises(InputError, match="asks for captions"):
        run(model=Spy(), data=captions, strategy=f"rewrite:llm=[{llm.spec}]", out=tmp_path / "run")
