"""A study shaped like paper B: `auto` through `eyechart.run`, and AutoAttack's own APGD-100.

python benchmarks/paper_b_study.py [FILE.jsonl] [--questions 1] [--more 3]

Three budgets × five prompts, each attacked as deployed, on the model's canvas. Neither side
attacks an answer that is wrong already, so the questions are those that the model gets right under
the most prompts. Both sides load their weights on the clock.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import torch
from plain import load_plain
from pyautoattack.autopgd_base import APGDAttack
from speed_setup import MODEL, VQA, asking, every_row, stopwatch

import eyechart
from eyechart.core.images import to_pixels
from eyechart.core.models import Runtime
from eyechart.data.memory import InMemory
from eyechart.runtime.hardware import auto_precision, describe_hardware
from eyechart.runtime.loading import quiet
from eyechart.strategies.prompts import SENTENCES

RESOLUTION = 256
LEVELS = (4, 8, 16)
BRIEFLY = "Give a very brief answer."  # At 256 px, the usual instruction leaves too few right.
PREAMBLES = {"direct": ""} | {f"prompt:{name}": f"{text} " for name, text in SENTENCES.items()}


def our_records(rows, perturb, strategies, precision):
    with TemporaryDirectory() as out:
        results = eyechart.run(
            model=f"{MODEL}:resolution={RESOLUTION}",
            data=InMemory(rows=rows, instruction=BRIEFLY, max_new_tokens=16),
            perturb=perturb,
            strategy=strategies,
            precision=precision,
            out=out,
            progress=False,
            report=False,
        )
        assert results.complete
        return results.records()


def answered_right(rows, precision):
    for strategies in (["direct"], list(PREAMBLES)):
        records = our_records(rows, "clean:canvas=model", strategies, precision)
        on_canvas = records[records["perturbation"] == "clean:canvas=model"]
        right = (on_canvas["score"] == 100).groupby(on_canvas["sample"]).sum()
        rows = sorted((row for row in rows if right[row["id"]]), key=lambda row: -right[row["id"]])
    return rows


def our_study(rows, steps, precision):
    attacks = [f"auto:eps={level}/255,steps={steps},canvas=model" for level in LEVELS]
    records = our_records(rows, attacks, list(PREAMBLES), precision)
    print("    clean:", records.query("perturbation == 'clean:canvas=model'")["answer"].tolist())
    attacked = records[records["perturbation"].str.startswith("auto")]
    print("    attacked:", attacked["answer"].tolist())
    return attacked["score"], attacked["steps"].sum()


def apgd(plain, inputs, reply, steps):
    """One image for each budget. They share a prompt, so the batch has no padding."""

    def probe(images, labels):
        losses = plain.losses(plain.showing(inputs, images), reply)
        return losses.detach()[:, None], losses, torch.autograd.grad(losses.sum(), images)[0]

    clean = plain.canvases(inputs)
    eps = clean.new_tensor(LEVELS).view(-1, 1, 1, 1) / 255
    # This interface, made for TensorFlow, is the one that takes any loss.
    attack = APGDAttack(
        SimpleNamespace(get_logits_loss_grad_xent=probe), steps, eps=eps, is_tf_model=True
    )
    attack.init_hyperparam(clean)
    best, *_ = attack.attack_single_run(clean, clean.new_zeros(len(clean)).long())
    return (best * 255).round() / 255


def plain_study(rows, steps, precision):
    plain, scores, spent = load_plain(MODEL, Runtime(precision=precision), RESOLUTION), [], 0
    for row in rows:
        pixels, question = to_pixels(row["image"]), f"{row['question']}\n{BRIEFLY}"
        reply = plain.reply_tokens(max(row["answers"], key=row["answers"].count))
        requests = [asking(pixels, before + question, 16) for before in PREAMBLES.values()]
        for request, clean in zip(requests, plain.generate(requests), strict=True):
            replies = [clean] * len(LEVELS)
            if any(scores_of([clean], row)):
                inputs = plain.inputs([request] * len(LEVELS))
                replies = plain.decode(plain.showing(inputs, apgd(plain, inputs, reply, steps)), 16)
                spent += steps * len(LEVELS)
            scores.extend(scores_of(replies, row))
            print(f"    {request.text!r}: {clean.text!r} to", [one.text for one in replies])
    return scores, spent


def scores_of(replies, row):
    answers = [reply.text for reply in replies]
    return eyechart.score("vqa", answers, [row["answers"]] * len(answers)).per_sample


def describe(scores, steps):
    print(
        f"    robust accuracy {sum(scores) / len(scores):.1f}; "
        f"{sum(score > 0 for score in scores)} of {len(scores)} still score; {steps:.0f} steps"
    )


@quiet()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=VQA, help="with ten answers a row")
    parser.add_argument("--questions", type=int, default=1, help="for both sides")
    parser.add_argument("--more", type=int, default=3, help="further ones, for eyechart alone")
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()
    precision, seconds = auto_precision(None), {}
    print(MODEL, f"{RESOLUTION} px", precision, describe_hardware())
    torch.manual_seed(0)
    rows = answered_right(every_row(options.data), precision)
    shared, more = rows[: options.questions], rows[options.questions :][: options.more]
    # APGD costs the same on any question, but `auto` does not.
    for title, some in [("eyechart", shared), *((f"eyechart, {r['question']}", [r]) for r in more)]:
        with stopwatch(title, seconds):
            describe(*our_study(some, options.steps, precision))
    with stopwatch("plain", seconds):
        describe(*plain_study(shared, options.steps, precision))
    print(f"{len(shared)} questions on both sides: {seconds['plain'] / seconds['eyechart']:.1f}x")


if __name__ == "__main__":
    main()
