"""Small made-up benchmarks in VLMEvalKit's layouts. Each row has a model's reply, too."""

import base64
import io

import numpy as np
import pandas as pd
from PIL import Image

FORMULAS = "Handwritten Mathematical Expression Recognition"
TEXT = "Regular Text Recognition"


def picture(shade):
    """In base64. Its first pixel tells it apart."""
    pixels = np.random.default_rng(shade).integers(256, size=(12, 12, 3), dtype="u1")
    pixels[0, 0, 0] = shade
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def row(index, question, answer, reply, **more):
    cells = {"index": index, "image": picture(index % 200), "question": question, "answer": answer}
    return cells | {"reply": reply} | more


def rotations(index, question, options, replies, **more):
    """The first option is the right one."""
    for turn, reply in enumerate(replies):
        turned = options[-turn:] + options[:-turn]
        shared = {"image": index} if turn else {}
        cells = dict(zip("ABCD", turned, strict=False)) | shared | more
        yield row(index + turn * 1_000_000, question, "ABCD"[turn], reply, **cells)


def several(index, question, answer, reply, *shades, **more):
    images = {"image": str([picture(shade) for shade in shades])}
    paths = {"image_path": str([f"{index}_{shade}.png" for shade in shades])}
    return row(index, question, answer, reply, **images, **paths, **more)


def inside(index, listing, answer, reply):
    return row(index, f"What is shown?\n{listing}", answer, reply)


BENCHMARKS = {
    "MMBench_DEV_EN": [
        *rotations(1, "Which animal?", ["cat", "dog", "cow", "hen"], "ABCD", hint='Its "fur".\nÉh'),
        *rotations(2, "Which colour?", ["red", "green", "blue", "pink"], "ABAD"),
        *rotations(3, "Is it day?", ["day", "night"], ["A. day", "day"]),
        *rotations(4, "How many?", ["one", "two", "three"], "AAA"),
        *rotations(5, "Which way?", ["left", "right"], ["A", "B."]),
    ],
    "MMMU_DEV_VAL": [
        several(1, "Is <image 2> in <image 1>?", "A", "A", 11, 12, A="It is", B="It is not"),
        several(2, "Which is larger?", "B", "A", 21, 22, A="<image 1>", B="<image 2>"),
        several(3, "What is <image 1> of?", "D", "(D)", 31, A="1.50", B="-1.50", D="3 m"),
        several(4, "Count them. <image 1>", "12", "12", 41),
        several(5, "Which sign has <image 1>?", "A", "B", 51, A="5 m", B="-5 m"),
    ],
    "MMStar": [
        inside(1, "Options: A: a cat, B: a dog, C: a cow, D: a hen", "B", "B")
        | {"A": "a cat", "B": "a dog", "C": "a cow", "D": "a hen"},
        inside(2, "Options: A: red, B: blue", "A", "B: blue") | {"A": "red", "B": "blue"},
    ],
    "RealWorldQA": [
        inside(1, "A. A car\nB. A bus\nC. A tram\nPlease answer with the letter.", "C", "C"),
        inside(2, "A. Left\nB. Right", "A", "B"),
    ],
    "POPE": [
        row(1, "Is there a cat?", "Yes", "Yes", category="random,popular,adversarial"),
        row(2, "Is there a dog?", "No", "Yes, there is.", category="popular", image=1),
        row(3, "Is there a cow?", "No", "No.", category="random,adversarial"),
        row(4, "Is there a hen?", "Yes", "no", category="random"),
        row(5, "Is there a bus?", "No", "Perhaps", category="popular"),
        row(6, "Is there a car?", "Yes", "yes", category="popular"),
    ],
    "ChartQA_TEST": [
        row(at, f"Value {at}?", answer, reply)
        for at, (answer, reply) in enumerate(
            [
                *[("100", "105"), ("100", "105.1"), ("-20", "-19"), ("0.25", "25%"), ("25", "25%")],
                *[("Spain", "spain"), ("Spain", "In Spain"), ("0", "0"), ("[1, 2] m", "[1, 2] m")],
            ]
        )
    ],
    "OCRBench": [
        row(1, "What is written?", "['Exit', 'way out']", "It says EXIT.", category=TEXT),
        row(2, "What is the word?", "['open']", "closed", category=TEXT),
        row(3, "What is the line?", "['no entry']", "No\nentry", category=TEXT),
        row(4, "Write the formula.", "['x ^ { 2 }\\n']", "$x^{2}$", category=FORMULAS),
        row(5, "Write this formula.", "['X + 1']", "x+1", category=FORMULAS),
    ],
}


def write_tsv(path, rows):
    frame = pd.DataFrame(rows, dtype=object).drop(columns="reply", errors="ignore")
    frame.to_csv(path, sep="\t", index=False)
    return path
