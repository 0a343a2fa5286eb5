# ruff: noqa: RUF001
import cloudpickle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.scoring import sample, score

from eyechart.core.errors import InputError
from eyechart.metrics import Anls, Choice, Contains, Exact, Vqa

seeded = settings(derandomize=True, deadline=None)


def test_vqa_normalises_both_sides_even_when_all_agree():
    assert score(Vqa(), "Black.", *["black"] * 10) == 100
    assert score(Vqa(), "none", "none", *["two"] * 9) == 30
    assert score(Vqa(), "dont know", *["Don't know"] * 10) == 100


@pytest.mark.parametrize("people", [4, 5, 10, 12])
def test_vqa_is_the_mean_over_leaving_each_person_out(people):
    for agree in range(people + 1):
        answers = ["cat"] * agree + ["dog"] * (people - agree)
        rests = [answers[:left] + answers[left + 1 :] for left in range(people)]
        expected = sum(min(1, rest.count("cat") / 3) for rest in rests) / people
        assert score(Vqa(), "cat", *answers) == pytest.approx(100 * expected)


def test_vqa_refuses_data_on_which_a_right_answer_cannot_score_100():
    with pytest.raises(InputError, match=r"has 3.*'match'"):
        Vqa().check([sample("cat", "cat", "cat")])


SAME = [
    ("Black.", "black"), ("**A cat**", "cat"), ("on the table", "on table"), ("Two", "2"),
    ("A.", "a"), ("E, F, P", "EFP"), ("$33.90.", "33.90"), ("33.90", "$33.90"), ("50 %", "50"),
    ("1,000", "1000"), ("\N{MINUS SIGN}5", "-5"), ("-$5", "$-5"), ("RM33.90", "RM 33.90"),
    ("Mr DIY (Johor)", "MR D.I.Y. (JOHOR)"), ("T-shirt", "tshirt"), ("don't", "dont"),
    ("salt & pepper", "salt and pepper"), ("STRASSE", "Straße"), ("cafe\u0301", "café"),
    ("猫。", "猫"), ("\uff11\uff12", "12"), ("?", "?"), ("33.90", "33.9"), ("$9.00", "9"),
    ("2", "2.0"), ("1,200.50", "1200.5"),
]  # fmt: skip
DIFFERENT = [
    ("150", "1.50"), ("1 50", "150"), ("1,50", "150"), ("1.5", "1.50"), ("7", "007"), ("5", "-5"),
    ("5", ".5"), ("5.00", "5.00-"), ("1-12-19", "11-2-19"), ("1/2", "12"), ("2²", "22"),
    ("€5", "$5"), ("5%", "$5"), ("€", "$"), ("", "A"), ("the", "A"), (".", "?"), ("", "?"),
    ("B C", "A B C"), ("12", "A 12"), ("vitamin", "vitamin A"), ("A", "A-"), ("A+", "A-"),
    ("C", "C++"), ("C", "C#"), ("0", "None"), ("狗", "猫"), ("कल", "काल"), ("si", "sí"),
    ("<5", ">5"), ("0,500", "500"), ("100", "1"), ("10.00", "1"), ("1.10.20", "1.10.2"),
]  # fmt: skip


@pytest.mark.parametrize(("answer", "reference"), SAME)
def test_exact_and_contains_forgive_how_an_answer_is_written(answer, reference):
    assert score(Exact(), answer, "other", reference) == score(Contains(), answer, reference) == 100


@pytest.mark.parametrize(("answer", "reference"), DIFFERENT)
def test_exact_and_contains_keep_what_an_answer_says(answer, reference):
    assert score(Exact(), answer, reference) == score(Contains(), answer, reference) == 0


@pytest.mark.parametrize(
    ("answer", "reference", "expected"),
    [
        ("It is a black cat.", "a cat", 100),
        ("The total is RM33.90.", "33.90", 100),
        ("The total is 33.90 today.", "33.9", 100),
        ("It costs 5 dollars", "$5", 100),
        ("The letter is A.", "A", 100),
        ("这是一只猫。", "猫", 100),
        ("I see a letter B", "A", 0),
        ("a category", "cat", 0),
        ("I do not know", "no", 0),
        ("It is 15", "5", 0),
        ("It is 5.50", "5", 0),
        ("It is -5", "5", 0),
        ("It costs €5", "$5", 0),
        ("on 12-01-19", "12", 0),
    ],
)
def test_contains_matches_whole_words_and_numbers(answer, reference, expected):
    assert score(Contains(), answer, reference) == expected


@seeded
@given(st.text(min_size=1).filter(str.strip))
def test_a_reference_scores_100_and_an_empty_answer_0(text):
    for metric in Exact(), Contains(), Anls():
        assert (score(metric, text, text), score(metric, "", text)) == (100, 0)


@seeded
@given(st.lists(st.decimals(-200, 200, places=2).map(str), min_size=2, max_size=2, unique=True))
def test_different_numbers_never_match(numbers):
    assert score(Exact(), *numbers) == score(Contains(), *numbers) == 0


@pytest.mark.parametrize(
    ("answer", "reference", "expected"),
    [
        (" New  YORK", "new york", 100),
        ("kitten", "sitting", 100 * 4 / 7),
        ("Paris.", "paris", 100 * 5 / 6),
        ("ab", "ax", 50),
        ("abcde", "abxyz", 0),
    ],
)
def test_anls_is_edit_similarity_with_a_threshold(answer, reference, expected):
    assert score(Anls(), answer, "qqqqqqq", reference) == pytest.approx(expected)


def picks(reply, options):
    return [o for o in options if Choice().score(sample(o, options=options), reply) == 100]


@pytest.mark.parametrize(
    "reply",
    [
        "B", "b", "(B)", "B.", "**B**", "B. cat", "B) cat", "B cat", "b. cat", "Answer: B",
        "Answer: (B) cat", "The answer is B.", "The correct option is B", "Option B", "cat",
        "A cat", "a cat.", "A cat is on the sofa.", "I think it is a cat", "Answer: A cat",
        "It is B.", "A. dog is wrong.\nAnswer: B", "B. It is a cat, not a dog.",
        "B, a small animal", "The answer is B, a cat.", "I choose B", "It's B.", r"\boxed{B}",
        "<answer>B</answer>",
    ],
)  # fmt: skip
def test_choice_reads_a_letter_or_the_text(reply):
    assert picks(reply, ["dog", "cat", "bird"]) == ["cat"]


@pytest.mark.parametrize(
    "reply",
    ["", "D", "A or B", "A, B", "A. dog B. cat", "A. dog\nB. cat", "a dog or a cat", "A horse",
     "Answer: A or B", "(A) or (B)", "A B C"],
)  # fmt: skip
def test_choice_gives_nothing_for_a_hedge_or_no_pick(reply):
    assert picks(reply, ["dog", "cat", "bird"]) == []


@pytest.mark.parametrize(
    ("reply", "options", "expected"),
    [
        ("A", ["dog", "cat"], "dog"),
        ("B", ["B", "E"], "E"),
        ("E", ["F", "E"], "E"),
        ("It is dark red", ["red", "dark red"], "dark red"),
        ("B. B. King", ["B. B. King", "Elvis"], "B. B. King"),
        ("5", ["5%", "5"], "5"),
        ("C++", ["C++", "Go", "Rust"], "C++"),
    ],
)
def test_choice_with_options_that_look_like_letters_or_each_other(reply, options, expected):
    assert picks(reply, options) == [expected]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Answer: N/A", None),
        ("It is not a tram.", None),
        ("The answer is A since it has tyres", "bus"),
        ("B. tram. Option A is wrong.", "tram"),
        ("The answer is C. Answer B would need rails.", "lorry"),
        ("A. tram", None),
        ("The answer is not A.", None),
        ("Not A. It's C.", "lorry"),
        ("A is wrong, and so is C. B is correct.", "tram"),
        ("The answer is A. Wait, I see rails, so it is B.", "tram"),
        ("If it had tyres, the answer would be A. It is a tram.", "tram"),
        ("A. bus ❌\nB. tram ✅\nC. lorry ❌", "tram"),
        ("A. bus: it has no tyres\nB. tram: it has rails\nC. lorry: not big enough", "tram"),
        ("B\n\nA. bus has tyres\nB. tram has rails", "tram"),
        ("B looks close.\nAnswer: a horse", None),
        ("I think the last option fits.", "lorry"),
        ("It is a van, parked next to a bus.", None),
        ("Das ist kein Bus, die Antwort lautet C.", "lorry"),
        ("No es A. La respuesta es B.", "tram"),
        ("Ce n'est pas A, c'est B.", "tram"),
        ("A imagem mostra um bonde, portanto B.", "tram"),
        ("不是A，答案是B", "tram"),
        ("Aではありません。答えはCです。", "lorry"),
        ("A或B", None),
        ("A oder B", None),
        ("उत्तर B है", "tram"),
    ],
)
def test_choice_follows_denials_and_second_thoughts_in_many_languages(reply, expected):
    assert picks(reply, ["bus", "tram", "lorry"]) == ([expected] if expected else [])


def test_choice_refuses_samples_without_options():
    with pytest.raises(InputError, match="options"):
        Choice().check([sample("cat")])


@seeded
@given(st.text())
def test_no_reply_picks_two_options(reply):
    assert len(picks(reply, ["dog", "cat", "bird"])) <= 1


def test_scorers_can_be_pickled_and_have_their_own_keys():
    scorers = [metric().scorer([], []) for metric in (Vqa, Exact, Contains, Choice, Anls)]
    assert len({scorer.key for scorer in scorers}) == 5
    for scorer in cloudpickle.loads(cloudpickle.dumps(scorers)):
        assert scorer.score([sample(*["cat"] * 4, options=["cat", "dog"])], ["cat"]) == [100]
