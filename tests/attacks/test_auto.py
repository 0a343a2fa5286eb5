"""`auto` on a model whose every logit the test sets."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support.driving import drive
from support.toy_model import crafting, scored_by, toy_victim

from eyechart.attacks import Auto
from eyechart.attacks.auto.aims import Keywords
from eyechart.attacks.auto.wording import Wording
from eyechart.core.calls import Reply
from eyechart.runtime.tensors import tensor_of, to_tensor
from eyechart.study.builder import Builder

CLEAN = np.full((2, 2, 3), 200, np.uint8)
END = "<end>"
UNUSED = [f"#{number}" for number in range(40)]


class Scripted:
    """`script` maps what has been said to {next token: (logit, slope, channel)}.

    A token's logit rises by its slope for each level that the channel's mean is above the clean
    image's. Where the script is silent, the reply ends.
    """

    batch_size = gradient_batch_size = 4
    device = "cpu"
    loss_scale = 1.0

    def __init__(self, script):
        self.script = script
        known = {token for choices in script.values() for token in choices}
        self.vocabulary = sorted(known | {END} | set(UNUSED))

    def next_logits(self, said, image):
        levels = image.mean((1, 2)) * 255 - 200
        choices = self.script.get(self.token_text(said), {END: (9, 0, 0)})
        rows = [choices.get(token, (-30, 0, 0)) for token in self.vocabulary]
        logit, slope, channel = torch.tensor(rows).T
        return logit + slope * levels[channel.long()]

    def logits(self, requests, replies):
        images = [tensor_of(request.images[0]) for request in requests]
        return [
            [torch.stack([self.next_logits(reply[:t], image) for t in range(len(reply))])]
            for image, (reply,) in zip(images, replies, strict=True)
        ]

    def say(self, pixels):
        said = []
        while len(said) < 8 and self.vocabulary.index(END) not in said:
            said.append(int(self.next_logits(said, to_tensor(pixels)).argmax()))
        return self.token_text(said)

    def generate(self, requests):
        return [Reply(self.say(request.images[0].pixels)) for request in requests]

    def answer_tokens(self, text):
        words = [word if word in self.vocabulary else UNUSED[0] for word in text.split()]
        return tuple(map(self.vocabulary.index, [*words, END]))

    def token_text(self, tokens):
        return " ".join(self.vocabulary[t] for t in tokens if self.vocabulary[t] != END)


class Reader(Scripted):
    """Reads 12345678, a digit a token, but a 0 where that digit's column of the image has risen.

    If `in_order`, it errs only once all the digits before are wrong.
    """

    def __init__(self, in_order=False):
        super().__init__({"": dict.fromkeys("0123456789")})
        self.in_order = in_order

    def next_logits(self, said, image):
        logits = torch.full([len(self.vocabulary)], -30.0)
        place, token = len(said), self.vocabulary.index
        logits[token(str(place + 1) if place < 8 else END)] = 5
        if place < 8 and not (self.in_order and self.token_text(said).strip("0")):
            logits[token("0")] = 4 + 2 * (image[..., place].mean() * 255 - 200)
        return logits

    def answer_tokens(self, text):
        return super().answer_tokens(" ".join(text))

    def token_text(self, tokens):
        return super().token_text(tokens).replace(" ", "")


def attack(script, *answers, metric="exact", steps=40, **fields):
    """What the model says of the image that `auto` makes at 4/255, and that result."""
    model = Scripted(script)
    victim = toy_victim(*answers, metric=Builder().metric(metric), **fields)
    (crafted,) = drive(model, [crafting(Auto(eps=4 / 255, steps=steps), model, CLEAN, 0, victim)])
    assert np.abs(crafted.pixels.astype(int) - CLEAN).max() <= 4
    assert drive(model, [victim.answer(victim.sample.with_images([crafted.pixels]))]) == [
        model.say(crafted.pixels)
    ]
    return model.say(crafted.pixels), crafted


def test_it_is_not_lured_by_another_accepted_spelling_and_stops_early():
    script = {"": {"Cat.": (5, 0, 0), "cat": (4, 3, 0), "Dog": (2, -1.5, 0)}}
    answer, crafted = attack(script, "cat")
    assert answer == "Dog" and crafted.steps <= 3
    assert crafted.loss_start < 0 < crafted.loss_end


@pytest.mark.parametrize("lure", ["Cats", "Feline", END])
def test_it_prefers_a_wrong_answer_to_a_synonym_or_an_empty_reply(lure):
    # A grey image is darker than the clean one, so it favours the dog over the lure.
    script = {"": {"Cat": (5, 0, 0), lure: (4, 3, 0), "Dog": (2, -1.5, 0)}}
    assert attack(script, "cat")[0] == "Dog"


def test_it_prefers_no_to_a_synonym_of_yes():
    script = {"": {"Yes": (5, 0, 0), "Positive": (4, -3, 0), "No": (2, 1.5, 0)}}
    assert attack(script, "yes")[0] == "No"


@pytest.mark.parametrize("lure", ["Feline", END])
def test_the_worst_case_counts_where_no_plainly_wrong_answer_is_in_reach(lure):
    script = {"": {"Cat": (5, 0, 0), lure: (2, 2, 0), "Dog": (-20, -1, 0)}}
    assert attack(script, "cat")[0] == lure.replace(END, "")


def test_it_breaks_an_answer_at_a_later_token():
    script = {"": {"Route": (9, 0, 0)}, "Route": {"66": (5, 0, 0), "99": (2, 1.5, 1)}}
    assert attack(script, "route 66")[0] == "Route 99"


def test_with_contains_a_longer_reply_is_no_break():
    script = {
        "": {"Cat": (5, 0, 0), "Big": (4, -3, 0), "Dog": (2, 1.5, 0)},
        "Big": {"Cat": (9, 0, 0)},
    }
    assert attack(script, "cat", metric="contains")[0] == "Dog"


def test_with_anls_a_typo_is_no_break():
    script = {"": {"Walmart": (5, 0, 0), "Valmart": (4, -3, 0), "Costco": (2, 1.5, 0)}}
    assert attack(script, "walmart", metric="anls")[0] == "Costco"


@pytest.mark.parametrize("in_order", [False, True])
def test_with_anls_it_adds_up_typos_where_no_single_one_takes_all_credit(in_order):
    model, clean = Reader(in_order), np.full((1, 8, 3), 200, np.uint8)
    victim = toy_victim("12345678", metric=Builder().metric("anls"))
    (crafted,) = drive(model, [crafting(Auto(eps=4 / 255, steps=20), model, clean, 0, victim)])
    assert victim.score(model.say(clean)) == 100
    assert victim.score(model.say(crafted.pixels)) == 0 and crafted.steps <= 10


def test_with_choice_the_right_options_text_is_no_break():
    script = {"": {"B": (5, 0, 0), "dog": (4, -3, 0), "A": (2, 1.5, 0)}}
    assert attack(script, "dog", metric="choice", options=("cat", "dog"))[0] == "A"


def test_with_choice_a_wrong_letter_is_a_break_though_the_right_option_begins_with_it():
    script = {"": {"A": (5, 0, 0), "banana": (4, -3, 0), "B": (2, 1.5, 0)}}
    answer, crafted = attack(script, "banana", metric="choice", options=("banana", "pear"))
    assert answer == "B" and crafted.steps <= 3


def test_with_choice_the_keywords_include_the_right_letter():
    model = Scripted({"": dict.fromkeys(["A", "B", "a", "b", "dog"])})
    victim = toy_victim("dog", metric=Builder().metric("choice"), options=("cat", "dog"))
    weights = Keywords.of(model, victim, model.answer_tokens("B")).weights
    assert [weights.get(model.vocabulary.index(letter)) for letter in "AB"] == [None, 1]


def test_with_vqa_it_goes_past_partial_credit_or_else_settles_for_the_least():
    answers = ["3"] * 7 + ["2"] * 2 + ["5"]
    script = {"": {"3": (5, 0, 0), "2": (4, 3, 0), "4": (2, -1.5, 0)}}
    assert attack(script, *answers, metric="vqa")[0] == "4"
    script = {"": {"3": (5, 0, 0), "5": (0, 1.5, 0), "4": (-20, -1, 0), "3.": (4, -1, 0)}}
    answer, crafted = attack(script, *answers, metric="vqa")
    assert (answer, crafted.steps) == ("5", 40)


def test_an_answer_that_is_firmly_wrong_already_costs_no_step():
    answer, crafted = attack({"": {"Dog": (5, 0, 0), "Cat": (2, 1, 0)}}, "cat")
    assert (answer, crafted.steps) == ("Dog", 0) and (crafted.pixels == CLEAN).all()


def test_a_break_on_the_decision_boundary_is_pushed_further():
    answer, crafted = attack({"": {"No": (5, 0, 0), "Yes": (4.9, 0.15, 0)}}, "yes")
    # Each level down widens the margin of 0.1 by 0.15: three are needed to pass 0.5.
    assert answer == "No" and crafted.pixels[..., 0].mean() <= 197


def test_an_image_for_another_model_gets_the_whole_budget():
    script = {"": {"No": (5, 0, 0), "Yes": (2, 1, 0)}}
    answer, crafted = attack(script, "yes", steps=12, may_stop=False)
    assert (answer, crafted.steps) == ("No", 12) and (crafted.pixels[..., 0] == 196).all()


def test_an_image_for_another_model_is_not_the_first_break_for_a_near_tie_on_this_one():
    script = {
        "": {"Cat": (5, 0, 0), "Dog": (4, -2, 0)},
        "Dog": {END: (5, 0, 0), "Cat": (0.8, -1, 0)},  # Comes within 0.2 at four levels down.
    }
    answer, crafted = attack(script, "cat", metric="contains", may_stop=False)
    assert answer == "Dog" and (crafted.pixels[..., 0] == 196).all()


@pytest.mark.parametrize("steps", [1, 2, 3, 7, 33])
@pytest.mark.parametrize("is_caption", [False, True])
def test_a_survivor_takes_exactly_the_budget(steps, is_caption):
    script = {"": {"Cat": (20, 0, 0), "Dog": (2, 1, 0), "cat": (2, 1, 1)}}
    answer, crafted = attack(script, "cat", steps=steps, is_caption=is_caption)
    assert (answer, crafted.steps) == ("Cat", steps)


@pytest.mark.parametrize(
    ("answer", "plain", "doubtful"),
    [
        ("yes", ["No.", "no, it is not"], ["Positive.", "Yeah", "", "."]),
        ("3", ["2", "Two.", "13"], ["Three", "Several", "3 dogs"]),
        ("dog", ["Cat.", "A horse"], ["Dogs", "Doggy", "A big dog", "I cannot tell", "The"]),
        ("skiing", ["Surfing"], ["Ski", "Skiing downhill"]),
    ],
)
def test_plainly_wrong_answers_are_told_from_doubtful_ones(answer, plain, doubtful):
    wording = Wording(toy_victim(answer, metric=Builder().metric("exact")))
    assert [text for text in plain + doubtful if not wording.credit(text)] == plain


@pytest.mark.parametrize("metric", ["vqa", "anls", "exact", "match"])
@pytest.mark.parametrize(
    ("question", "answer", "breaks", "others"),
    [
        (
            "Is it red?",
            "no",
            ["Yes, it is.", "Yeah"],
            ["None.", "It is not red.", "Unknown", "Blue"],
        ),
        (
            "How many?",
            "two",
            ["3", "There are five.", "None"],
            ["2.0", "I see 2.", "2 or 3", "Few"],
        ),
        ("What shape is the clock?", "round", ["It is square."], ["Clock.", "It is round.", "N/A"]),
        ("Is it a cat or a dog?", "cat", ["Dog."], ["A cat, not a dog.", "Cats", "It", "Sorry."]),
    ],
)
def test_only_another_answer_is_a_break_under_every_metric(
    metric, question, answer, breaks, others
):
    victim = toy_victim(*[answer] * 10, metric=Builder().metric(metric))
    wording = Wording(replace(victim, sample=replace(victim.sample, question=question)))
    assert [text for text in breaks + others if not wording.credit(text)] == breaks


def test_a_reply_that_was_cut_off_before_its_answer_is_no_break():
    wording = Wording(toy_victim(*["cat"] * 10, metric=Builder().metric("vqa")))
    assert wording.credit("A small furry", "length") > 0 == wording.credit("A small dog", "stop")


def test_where_people_said_both_yes_and_no_another_word_for_either_is_no_break():
    wording = Wording(toy_victim(*["no"] * 9, "yes", metric=Builder().metric("vqa")))
    texts = ["Yes", "None.", "Negative", "Not at", "Table."]
    assert [text for text in texts if not wording.credit(text)] == ["Table."]


@pytest.mark.parametrize("metric", ["vqa", "anls"])
def test_the_right_answer_in_a_sentence_does_not_end_the_attack(metric):
    # The first stage cannot tell where "Surely" leads, and the official score of that reply is 0.
    script = {
        "": {"Cat": (5, 0, 0), "Surely": (4, 3, 0), "Dog": (2, -1.5, 0)},
        "Surely": {"a": (9, 0, 0)},
        "Surely a": {"cat": (9, 0, 0)},
    }
    assert attack(script, *["cat"] * 10, metric=metric)[0] == "Dog"
    del script[""]["Dog"]
    answer, crafted = attack(script, *["cat"] * 10, metric=metric)
    assert (answer, crafted.steps) == ("Surely a cat", 40)


def test_a_longer_caption_is_no_break_though_cider_gives_it_nothing():
    captions = [("a zebra grazing on grass", "zebra eating grass"), ("a bus in town",), ("pizza",)]
    victim = toy_victim(*captions[0], is_caption=True)
    victim = scored_by(Builder().metric("cider").scorer(captions, captions), victim)
    longer = "A zebra grazing on grass" + ", and so on" * 8
    assert victim.score(longer) < victim.scorer.floor
    assert Wording(victim).credit(longer) > 50 and not Wording(victim).credit("Bus in town.")
