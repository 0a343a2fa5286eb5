"""`fields`: one JSON reply, scored field by field."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eyechart
from eyechart.core.calls import Reply
from eyechart.metrics.fields import grade_fields
from eyechart.metrics.json_replies import MOST_REPAIRED, json_in

LABELS = {"company": ("Corner Market",), "date": ("25/12/2020",), "total": ("1234.50",)}
PLAIN = '{"company": "Corner Market", "date": "25/12/2020", "total": "1234.50"}'
ITEMS = {"items.0.name": ("Tea",), "items.0.price": ("2.00",), "items.1.name": ("Jam",)}
seeded = settings(max_examples=150, derandomize=True, deadline=None)


def graded(text, labels=LABELS, finish="stop"):
    return grade_fields(labels, Reply(text, finish=finish))


@pytest.mark.parametrize(
    "reply",
    [
        PLAIN,
        f"```json\n{PLAIN}\n```",
        f"Sure {{here}} it is: {PLAIN} Anything else?",
        f'<think>{{"total": "9"}}</think>{PLAIN}',
        f'In the form {{"company": "...", "total": "..."}}:\n{PLAIN}',
        f'{{"result": {{"receipt": {PLAIN}}}}}',
        f"[{PLAIN}]",
        '{"company_name": "Corner Market", "Receipt Date": "25/12/2020", "grandTotal": 1234.5}',
        PLAIN.replace("{", '{"total_amount": 9, '),
        f'{{"receipts": [{PLAIN}]}}',
        f'```json\n{PLAIN}\n```\nFor the subtotal, use {{"total": 9}}.',
        PLAIN.replace("25/12/2020", "2020-12-25T14:32:00Z"),
        PLAIN.replace("25/12/2020", "25/12/2020 2:32 PM"),
        PLAIN.replace('"', "'"),
        PLAIN.replace('"', "\N{LEFT DOUBLE QUOTATION MARK}", 1).replace('any"', "any”"),
        PLAIN.replace(",", "\n"),
        PLAIN.replace("}", ",}"),
        PLAIN[:-1],
        f"```json\n{PLAIN[:-1]}\n```\nDone.",
        "{company: Corner Market, date: 25/12/2020, total: 1,234.50}",
        '{"Company": "CORNER MARKET", "DATE": "2020-12-25", "total": 1234.5, "tax": 3}',
        '{"company": {"name": "Corner Market"}, "date": ["Dec 25, 2020"], // read\n'
        '"total": {"amount": "$1,234.50", "currency": "USD"}}',
        '{"company": "Corner Market"}\n{"date": "25/12/2020"}\n{"total": 1234.50}',
    ],
)
def test_every_way_to_write_it_is_right(reply):
    grade = graded(reply)
    assert (grade.score, grade.outcome) == (100, "right")


def test_repair_keeps_every_digit():
    labels = {"code": ("007",), "time": ("12:30",)}
    assert graded('{"code": 007, "time": 12:30,}', labels).score == 100
    assert graded('{"code": 7, "time": 12:31,}', labels).score == 0


def test_faults_are_told_apart():
    labels = LABELS | {"tip": (), "tax": ()}
    grade = graded('{"company": "Corner Market", "date": "N/A", "total": 1234, "tip": 5}', labels)
    assert grade.verdicts == {
        "company": "right",
        "date": "omitted",
        "total": "wrong",
        "tip": "invented",
        "tax": "right",
    }
    assert (grade.score, grade.outcome) == (40, "partial")
    assert {name: one.value for name, one in grade.measures.items()} == {
        "invented": 1,
        "omitted": 1,
        "unparsable": 0,
    }


@pytest.mark.parametrize(
    ("reply", "finish", "verdict", "outcome"),
    [
        ("The total is 1234.50.", "stop", "unparsable", "wrong"),
        ("Sorry, I cannot read this image.", "stop", "abstained", "abstained"),
        ("Let me look at the", "length", "cut_off", "cut_off"),
        ("", "blocked", "blocked", "blocked"),
    ],
)
def test_a_reply_without_json_earns_nothing_for_absent_fields(reply, finish, verdict, outcome):
    grade = graded(reply, {"total": ("1234.50",), "tip": ()}, finish)
    assert (grade.score, grade.outcome, set(grade.verdicts.values())) == (0, outcome, {verdict})


@pytest.mark.parametrize("end", ["12", '"12', "12,", "'12", '{"amount": 12', "[12"])
def test_half_a_value_earns_nothing(end):
    labels = {"company": ("A Ltd",), "total": ("12",), "tip": ()}
    grade = graded(f'{{"company": "A Ltd", "total": {end}', labels, "length")
    assert grade.verdicts == {"company": "right", "total": "cut_off", "tip": "cut_off"}
    assert grade.outcome == "cut_off"


def test_json_with_none_of_the_fields_earns_nothing_for_absent_ones():
    grade = graded('{"header": ["Total: 12"]}', {"total": ("12",), "tip": ()})
    assert (grade.score, grade.outcome) == (0, "wrong")
    grade = graded('{"total": null}', {"total": ("12",), "tip": ()})
    assert (grade.score, grade.outcome) == (50, "abstained")


def test_an_open_string_is_cut_off_even_if_the_model_does_not_say_so():
    assert graded('{"total": "12', {"total": ("12",)}).verdicts == {"total": "cut_off"}


def test_prose_that_is_cut_after_the_json_costs_nothing():
    assert graded(f"{PLAIN} This receipt sho", finish="length").outcome == "right"


def test_lists_count_by_position_and_an_added_item_is_invented():
    items = [{"name": "Tea", "price": 2, "unit": "box"}, {"name": "Ham"}, {"name": "Gin"}]
    assert graded(json.dumps({"items": items}), ITEMS).verdicts == {
        "items.0.name": "right",
        "items.0.price": "right",
        "items.1.name": "wrong",
        "items.2.name": "invented",
    }


def test_a_value_of_another_field_is_not_borrowed():
    labels = {"name": ("Ann",), "vendor.name": ("Ann",), "total": ("2",)}
    grade = graded('{"vendor": {"name": "Ann"}, "items": [{"total": 2}]}', labels)
    assert grade.verdicts == {"name": "omitted", "vendor.name": "right", "total": "omitted"}


def test_a_json_reference_is_enough_and_a_plain_one_is_refused():
    assert eyechart.score("fields", ['{"a": 1, "b": 3}'], ['{"a": 1, "b": 2}']).value == 50
    with pytest.raises(eyechart.InputError, match=r"fields=\[a,b\]"):
        eyechart.score("fields", ["red"], ["red"])


def test_only_repair_is_limited_in_length():
    padded = f'{{"pad": "{"x" * MOST_REPAIRED}", {PLAIN[1:]}'
    assert graded(padded).score == graded(padded[:-1], finish="length").score == 100
    assert set(graded(padded.replace("}", ",}")).verdicts.values()) == {"unparsable"}


objects = st.dictionaries(
    st.text("abc", min_size=1, max_size=3),
    st.text("xy 19,.:{}[]\"\\`'", max_size=8) | st.integers(0, 10**6),
    min_size=1,
)


@seeded
@given(objects, st.sampled_from([None, 2]), st.data())
def test_a_cut_reply_keeps_only_whole_values(members, indent, data):
    text = json.dumps(members, indent=indent)
    whole = {name: str(value) for name, value in members.items()}
    assert json_in(text) == (whole, False)
    kept, is_cut = json_in(text[: data.draw(st.integers(1, len(text) - 1))], True)
    assert is_cut
    assert (kept or {}).items() <= whole.items()


@seeded
@given(st.lists(st.sampled_from([*"{}[](),:'\"\\\n 1", "total", '{"a":', "```"]), max_size=60))
def test_any_text_gets_a_grade(pieces):
    for finish in ("stop", "length"):
        assert 0 <= graded("".join(pieces), LABELS | ITEMS, finish).score <= 100


def test_values_under_other_keys_are_no_abstention():
    assert graded('{"shop": "Corner Market", "sum": 1234.5}').outcome == "wrong"
    assert graded('{"total_tax": 1234.5, "due_date": "25/12/2020"}').score == 0
    assert graded('{"error": "The image is too blurry."}').outcome == "abstained"


@pytest.mark.parametrize(
    ("label", "value", "verdict"),
    [
        (("Unknown Pleasures Ltd",), None, "omitted"),
        ((), "UNKNOWN PLEASURES", "invented"),
        ((), "NOT VISIBLE", "right"),
        (("N/A",), "12", "invented"),
        (("192.168.1.10",), "192.168.11.0", "wrong"),
    ],
)
def test_a_value_is_told_from_none_and_from_a_near_miss(label, value, verdict):
    assert graded(json.dumps({"a": value}), {"a": label}).verdicts == {"a": verdict}
