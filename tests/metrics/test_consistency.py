"""`consistency`: how one reply is held to the model's clean one."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eyechart.core.calls import Reply
from eyechart.core.images import NO_IMAGE
from eyechart.core.samples import Sample
from eyechart.metrics.consistency import Consistency

TOTAL, DESCRIBE = "What is the total?", "Describe the image."
SCENE = "A brown dog is running on a beach with two children."


def held(clean, question=TOTAL, blank="Nothing at all.", finish="stop", **sample):
    sample = Sample("1", NO_IMAGE, question, **sample)
    return Consistency().referenced(sample, Reply(clean, finish=finish), Reply(blank))


def score(reply, *given, **more):
    sample, apart = held(*given, **more)
    assert apart is None
    return Consistency().score(sample, reply)


@pytest.mark.parametrize(
    ("question", "clean", "same", "other"),
    [
        (TOTAL, "12.50", "The total is $12.5.", "12.60"),
        (TOTAL, "The total amount shown on this receipt is 23.10 dollars", "23.1", "It is 28.10."),
        (TOTAL, "The total is $12.50. This includes tax.", "12.50", "$2.50. This includes tax."),
        ("Is it red?", "Yes, the car in the picture is red. It is new.", "yes", "No, it is not."),
        ("Which animal is it?", "The animal in the picture is a cat.", "Cat.", "It is a dog."),
        ("What is the date?", "This receipt was made on 25/12/2020.", "2020-12-25", "26/12/2020"),
        ("Give the total.", "The total on this receipt is $8.", "8", "The total on it is $3."),
        (
            "Count the people.",
            "There are 3 people at a stop.",
            "3",
            "There are 5 people at a stop.",
        ),
        ("Is it bent? Say why.", "No, its edges are straight.", "no", "Yes, its edges are odd."),
        (
            "Call it invoice, receipt or letter.",
            "It is a receipt from a cafe.",
            "Receipt",
            "It is an invoice from a cafe.",
        ),
        (
            "Which shop is it?",
            "The shop is Aldi. Its name is at the top.",
            "ALDI",
            "The shop is Lidl. Its name is at the top.",
        ),
    ],
)
def test_a_short_answer_counts_by_value(question, clean, same, other):
    assert (score(same, clean, question), score(other, clean, question)) == (100, 0)


def test_an_option_counts_by_its_text():
    asked = {"question": "Which?", "blank": "A", "options": ("bus", "tram")}
    assert [score(reply, "B", **asked) for reply in ("tram", "B.", "A")] == [100, 100, 0]


def test_free_text_counts_by_content():
    assert (
        score("The image shows 2 children, and brown dogs run at the beach", SCENE, DESCRIBE) == 100
    )
    # Each has 6 words of content, of which they share 5.
    expected = 100 * (5 / 6 - 0.1) / 0.9
    assert score(SCENE.replace("dog", "horse"), SCENE, DESCRIBE) == pytest.approx(expected)
    assert score("A plate of food is on a table.", SCENE, DESCRIBE) == 0


def test_the_same_sentence_with_another_amount_is_another_answer():
    clean = "This is a receipt from Corner Market, for a total of 12.50."
    assert score(clean.replace("12.50", "72.50"), clean, DESCRIBE) == 0


def test_a_short_claim_disagrees_with_its_denial():
    asked = "The metal part is not damaged.", "Tell me about the part."
    assert score("The metal part is damaged.", *asked) == 0
    assert score("This metal part isn't damaged.", *asked) == 100


def test_what_the_model_says_of_any_image_earns_nothing():
    frame = "Happy to help today! Careful study reveals {}."
    asked = frame.format("a brown dog on a beach"), DESCRIBE, frame.format("a grey wall")
    assert score(frame.format("coloured dots"), *asked) == 0


def test_json_counts_by_the_fields_that_need_the_image():
    form = '{{"currency": "EUR", "tip": {}, "shop": "{}", "total": {}}}'
    asked = form.format("null", "Aldi", 5), "As JSON.", form.format("null", "", 0)
    assert score(form.format("null", "ALDI", "5.00"), *asked) == 100
    assert score(form.format("null", "Lidl", 5), *asked) == 50
    assert score(form.format("null", "Lidl", 6), *asked) == 0
    assert score(form.format(1, "Aldi", 5), *asked) == pytest.approx(200 / 3)
    assert score(form.format(1, "Lidl", 5), *asked, fields={"total": ()}) == 100


@pytest.mark.parametrize(
    ("clean", "more", "why"),
    [
        ("", {}, "empty"),
        ("<think>Hm", {"finish": "length"}, "cut_off"),
        ("The total is 12", {"finish": "length"}, "cut_off"),
        ("I cannot read the total.", {}, "abstained"),
        ("No.", {"finish": "blocked"}, "blocked"),
        ("0.00", {"blank": "The total is $0.00."}, "as_blank"),
        (SCENE, {"question": DESCRIBE, "blank": SCENE.replace("brown ", "")}, "as_blank"),
        ('{"total": null}', {}, "empty"),
        ("{}", {}, "empty"),
        ('{"total": 5}', {"blank": '{"total": "5.00"}'}, "as_blank"),
        ("It is 5.", {"fields": {"total": ()}}, "unparsable"),
    ],
)
def test_a_clean_reply_that_tells_nothing_is_set_apart(clean, more, why):
    assert held(clean, **more)[1] == why


pieces = ["cat", "not ", " or ", "12.50", "yes", ". ", ", ", " ", "red", "?", '{"a": ', "}", "赤"]
replies = st.lists(st.sampled_from(pieces), max_size=14).map("".join)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(replies, replies, st.sampled_from([TOTAL, DESCRIBE, "Is it red?"]))
def test_a_reply_agrees_with_itself_and_a_constant_one_never_counts(clean, blank, question):
    sample, apart = held(clean, question, blank)
    assert apart or Consistency().score(sample, clean) == 100
    assert held(clean, question, clean)[1]


def test_an_outer_key_may_come_and_go():
    bare, wrapped = '{"shop": "Aldi", "total": 5}', '{"receipt": {"shop": "Aldi", "total": 5}}'
    assert score(bare, wrapped) == score(wrapped, bare) == 100


names = st.sampled_from(["total", "Total", "Milk 2.50", "No.", "1", "0", "value", "b c"])
values = st.recursive(
    st.sampled_from([None, "", "x", 7, 1.5, True]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.dictionaries(names, values, max_size=3).map(json.dumps))
def test_any_json_agrees_with_itself(clean):
    sample, apart = held(clean)
    assert apart or Consistency().score(sample, clean) == 100
