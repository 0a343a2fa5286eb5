"""`forced_choice` beside plain transformers, and under attack."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from support.colours import Spy, run
from support.driving import drive
from support.plain_transformers import Reference, photo, shown
from support.queries import query
from support.tiny_families import write_tiny
from support.toy_model import crafting, toy_victim

from eyechart.attacks.passes import Logits
from eyechart.core.errors import InputError
from eyechart.core.models import Runtime
from eyechart.core.strategies import Chain
from eyechart.runtime.tensors import tensor_of
from eyechart.strategies.forced_choice import ForcedChoice
from eyechart.study.builder import Builder

FORCED = Chain((ForcedChoice(),))
PETS = ("cat", "dog", "fish", "bird")
PHOTO = Image.fromarray(photo(40, 30))


@pytest.fixture(scope="module")
def llava(tmp_path_factory):
    return write_tiny("llava", tmp_path_factory.mktemp("forced") / "llava")


def plain_log_chances(plain, request, choices, leads):
    """This tokenizer has a token for each of these letters, apart from the space before it."""
    encode, inputs = plain.processor.tokenizer.encode, plain.inputs(request)
    chances = 0
    for lead in map(encode, leads):
        ids = torch.cat([inputs["input_ids"], torch.tensor([lead])], 1)
        with torch.no_grad():
            logits = plain.model(input_ids=ids, pixel_values=inputs["pixel_values"]).logits
        *along, last = logits[0, -len(lead) - 1 :].double().softmax(1)
        way = np.prod([row[token] for row, token in zip(along, lead, strict=True)])
        chances += way * torch.stack([last[encode(letters)].sum() for letters in choices])
    return (chances / chances.sum()).log()


@pytest.mark.parametrize(
    ("options", "choices"), [((), {"Yes": "Yy", "No": "Nn"}), (PETS, {c: c for c in "ABCD"})]
)
def test_it_ranks_as_the_logits_of_plain_transformers_do(options, choices, llava):
    model, plain = Builder().model(llava).load(Runtime(precision="fp32")), Reference(llava)
    queries = [
        query(image=shown(photo(40, 30, seed)), question=text, options=options)
        for seed, text in enumerate(["Is it?", "Which of all these is it", "1"])
    ]
    answers = [answer for _, answer in drive(model, map(FORCED.run, queries))]
    tokens = [model.answer_tokens(text)[1] for text in choices]

    def deciding(asked):
        call = Logits(read=lambda logits: logits[1].log_softmax(0), request=asked, reply=reply)
        return (yield call)

    reply = model.answer_tokens(answers[0])
    leads = [" ", " Answer: ", " The answer is "] if options else [" "]
    for one, answer in zip(queries, answers, strict=True):
        expected = plain_log_chances(plain, one.request(), choices.values(), leads)
        assert answer == list(choices)[expected.argmax()]
        (found,) = drive(model, [deciding(next(FORCED.run(one)))])
        assert found[tokens].tolist() == pytest.approx(expected.tolist(), abs=1e-3)


class Wordy:
    """Would say "Well" to anything. A brighter image speaks for "no" and "B", and much more for
    "Well", which draws an attack that does not know the strategy the wrong way."""

    batch_size = gradient_batch_size = 4
    device, loss_scale = "cpu", 1.0
    words = ("", "Well", "Yes", "yes", "No", "no", "A", "B", *(f"#{n}" for n in range(40)))

    def logits(self, requests, replies):
        return [
            [self.along(tensor_of(request.images[0]), reply)]
            for request, (reply,) in zip(requests, replies, strict=True)
        ]

    def along(self, image, reply):
        start = torch.tensor([-9, 20, 3, 3, 3.4, -9, 3, 1, *[-9] * 40])
        slope = torch.tensor([0, -5, 0, 0, 0, 4, 0, 1, *[0] * 40])
        return (start + slope * (image.mean() * 255 - 200)).expand(len(reply), -1)

    def answer_tokens(self, text):
        return (self.words.index(text) if text in self.words else 8, 0)

    def token_text(self, tokens):
        return "".join(self.words[token] for token in tokens)


@pytest.mark.parametrize("attack", ["auto:eps=4/255", "fgsm:eps=4/255", "pgd:eps=4/255,steps=8"])
@pytest.mark.parametrize(
    ("right", "options", "answers"), [("yes", (), ["Yes", "No"]), ("cat", PETS[:2], ["A", "B"])]
)
def test_attacks_aim_at_the_ranking_and_nothing_is_decoded(attack, right, options, answers):
    model, clean = Wordy(), np.full((2, 2, 3), 200, np.uint8)
    victim = toy_victim(right, metric=Builder().metric("match"), options=options)
    victim = replace(victim, chain=FORCED)
    (made,) = drive(model, [crafting(Builder().perturbations(attack)[0], model, clean, 0, victim)])
    asked = (victim.answer(victim.sample.with_images([image])) for image in (clean, made.pixels))
    # On the clean image "No" is the likeliest word of the two, but yes has two spellings.
    assert drive(model, asked) == answers and made.steps <= 8


class Leading:
    """Says "Answer: B". As a first word it likes "A" far better than "B": it is the article."""

    batch_size, words = 4, ("", "A", "B", "Answer:", "The", "answer", "is")

    def logits(self, requests, replies):
        rows = {0: [0, 6, 0, 9, 0, 0, 0], 1: [0, 4, 5, 0, 0, 0, 0]}
        return [
            [torch.tensor([rows.get(at, [0] * 7) for at in range(len(one))]).float() for one in own]
            for own in replies
        ]

    def answer_tokens(self, text):
        return (*map(self.words.index, text.split()), 0)


def test_a_letter_counts_after_the_words_that_the_model_puts_before_it():
    assert drive(Leading(), [FORCED.run(query(options=PETS[:2]))])[0][1] == "B"


def test_it_follows_other_strategies_in_a_study(llava, tmp_path):
    row = {"image": PHOTO, "question": "Which?", "options": list(PETS), "answer": "dog"}
    strategy = "jpeg:75+visual_cot:locator=oracle+forced_choice"
    study = {"model": llava, "data": [row | {"boxes": [[0, 0, 20, 20]]}], "strategy": strategy}
    records = run(**study, perturb="auto:eps=8/255,steps=2", out=tmp_path).records()
    assert set(records["status"]) == {"ok"} and set(records["answer"]) <= set("ABCD")
    assert set(records["read"]) <= set(PETS) and records["boxes"].notna().all()
    assert records["prompt"].str.contains("local detail image").all()


def test_what_it_cannot_serve_is_refused_before_any_answer(llava, tmp_path):
    rows, spy = [{"image": PHOTO, "question": "Is it?", "answer": "Yes."}], Spy()
    with pytest.raises(InputError, match="likelihoods"):
        run(model=spy, data=rows, strategy="forced_choice", out=tmp_path)
    assert not spy.asked
    rows.append({"image": PHOTO, "question": "What?", "answer": "cat"})
    with pytest.raises(InputError, match="needs options, or yes or no"):
        run(model=llava, data=rows, strategy="forced_choice", out=tmp_path)
    with pytest.raises(InputError, match="forced_choice answers, so it must come last"):
        Builder().chain("forced_choice+jpeg:75")
    with pytest.raises(InputError, match="visual_cot crops"):
        Builder().chain("visual_cot+jpeg:75+forced_choice")
