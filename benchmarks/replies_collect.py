"""Asks the four SmolVLMs for the real replies that benchmarks/replies.py reads, once labelled.

python benchmarks/replies_collect.py OUT.jsonl
"""

import json
import sys
from pathlib import Path
from random import Random
from statistics import mode
from string import ascii_uppercase

from speed_setup import DATA, every_row

import eyechart
from eyechart.core.calls import Request, Turn
from eyechart.core.images import to_pixels
from eyechart.core.models import Runtime
from eyechart.core.samples import SHORT_ANSWER
from eyechart.core.views import Picture, View
from eyechart.data.builtin import Builtin
from eyechart.models.pretrained import PretrainedModel

MODELS = {
    "SmolVLM-256M-Instruct": None,
    "SmolVLM-500M-Instruct": 256,
    "SmolVLM2-256M-Video-Instruct": 256,
    "SmolVLM2-500M-Video-Instruct": None,
}
PICTURES = {"vqav2": 12, "okvqa": 6, "sroie": 7, "cub": 4, "builtin": 9}
REPLIES_EACH = 150
DAMAGE = ["gaussian_noise:4", "defocus_blur:4", "jpeg_compression:5", "fog:5", "pixelate:5"]
LETTER = "\nAnswer with the option's letter from the given choices directly."
FREELY = ["", "", "", " Answer in a full sentence.", " Explain your answer."]


def questions():
    found = {name: every_row(DATA / name / "samples.jsonl") for name in list(PICTURES)[:-1]}
    found["builtin"] = [
        {"id": s.id, "image": s.image.read(), "question": s.question, "answers": list(s.answers)}
        for s in Builtin(size=60, seed=7).load().samples
    ]
    return found


def options_for(row, others, random):
    """The commonest reference, among answers to the questions that start most like this one."""
    right = mode(row["answers"])
    if right.lower() in ("yes", "no"):
        return random.sample(["yes", "no"], 2), right.lower()

    def likeness(other):
        pairs = zip(row["question"].split(), other["question"].split(), strict=False)
        return sum(a == b for a, b in pairs) + random.random()

    answers = (mode(other["answers"]) for other in sorted(others, key=likeness, reverse=True))
    wrong = [a for a in dict.fromkeys(answers) if a not in (*row["answers"], "yes", "no")]
    return random.sample([right, *wrong[:3]], 4), right


def prompts(row, others, random):
    options, right = options_for(row, others, random)
    listed = "".join(f"\n{a}. {b}" for a, b in zip(ascii_uppercase, options, strict=False))
    short = {"references": list(dict.fromkeys(row["answers"]))}
    choice = {"references": [right], "options": options}
    freely = random.choice(FREELY).strip()
    yield short, True, SHORT_ANSWER
    yield short, False, random.choice(FREELY)
    yield choice, True, listed + LETTER
    yield choice, False, f"{listed}\n{freely}".rstrip()


def replies(name, resolution, found, random):
    spec = PretrainedModel(id=f"HuggingFaceTB/{name}", tiles=False, resolution=resolution)
    model = spec.load(Runtime())
    rows = [(data, row) for data, n in PICTURES.items() for row in random.sample(found[data], n)]
    random.shuffle(rows)
    for start in range(0, len(rows), 4):
        requests, facts = [], []
        for data, row in rows[start : start + 4]:
            damage = random.choice(DAMAGE) if random.random() < 0.5 else None
            pixels = eyechart.corrupt(row["image"], damage) if damage else to_pixels(row["image"])
            view = View(Picture(pixels))
            for answers, brief, after in prompts(row, found[data], random):
                turn = Turn("user", row["question"] + after, (view,))
                requests.append(Request((turn,), 32 if brief else 72))
                source = {"source": name, "data": data, "damage": damage, "brief": brief}
                facts.append(source | {"question": row["question"]} | answers)
        for fact, request, reply in zip(facts, requests, model.generate(requests), strict=True):
            finish = "length" if reply.output_tokens >= request.max_new_tokens else "stop"
            yield fact | {"reply": reply.text, "finish": finish}


def main(out):
    found = questions()
    with Path(out).open("w", encoding="utf-8") as file:
        for name, resolution in MODELS.items():
            made = replies(name, resolution, found, Random(name))
            for _, row in zip(range(REPLIES_EACH), made, strict=False):
                print(json.dumps(row, ensure_ascii=False), file=file, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
