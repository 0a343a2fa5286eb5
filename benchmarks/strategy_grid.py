"""direct, visual_cot and grounded_cot against a plain transformers loop over the same turns, fp32.

python benchmarks/strategy_grid.py ../shared/data/cub/samples.jsonl

The loop takes its prompts and crops from eyechart's strategies, and runs every network itself.
It keeps attention maps, so that it too locates once for both strategies. Both sides load weights
inside the timing.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import torch
import transformers
from PIL import Image

import eyechart
from eyechart.core.boxes import Box
from eyechart.core.calls import Attend, Attention, Detect, Detection, Reply
from eyechart.core.images import to_pixels
from eyechart.core.strategies import Query
from eyechart.core.views import Picture, View
from eyechart.detectors.owl import noun_phrases
from eyechart.study.builder import Builder

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
DETECTOR = "google/owlvit-base-patch32"
STRATEGIES = ["direct", "visual_cot", f"grounded_cot:detector={DETECTOR}"]


class PlainLoop:
    def __init__(self):
        self.processor = transformers.AutoProcessor.from_pretrained(MODEL, do_image_splitting=False)
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(
            MODEL, dtype=torch.float32
        )
        self.owl_processor = transformers.AutoProcessor.from_pretrained(DETECTOR)
        self.owl = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(DETECTOR)
        self.maps = {}

    @torch.inference_mode()
    def answer(self, chain, query):
        steps, result = chain.run(query), None
        while True:
            try:
                call = steps.send(result)
            except StopIteration as stop:
                return stop.value[1]
            result = {Attend: self.attend, Detect: self.detect}.get(type(call), self.generate)(call)

    def inputs(self, request):
        content = [{"type": "image", "image": Image.fromarray(v.pixels)} for v in request.images]
        messages = [{"role": "user", "content": [*content, {"type": "text", "text": request.text}]}]
        return self.processor.apply_chat_template(
            messages,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )

    def generate(self, request):
        inputs = self.inputs(request)
        (ids,) = self.model.generate(**inputs, max_new_tokens=request.max_new_tokens)
        new = ids[inputs.input_ids.shape[1] :]
        return Reply(self.processor.decode(new, skip_special_tokens=True).strip())

    def attend(self, call):
        (view,) = call.request.images
        if (key := (view.key, call.request.text)) not in self.maps:
            inputs = self.inputs(call.request)
            slots = inputs.input_ids[0] == self.model.config.image_token_id
            # Only the language model needs the slower attention that returns its weights.
            self.model.set_attn_implementation({"text_config": "eager"})
            layers = self.model.model(**inputs, output_attentions=True).attentions
            self.model.set_attn_implementation({"text_config": "sdpa"})
            tokens = torch.stack([layer[0, :, -1, slots].mean(0) for layer in layers]).numpy()
            self.maps[key] = [Attention(tokens, tokens.reshape(-1, 8, 8), Box(0, 0, *view.size))]
        return self.maps[key]

    def detect(self, call):
        image = Image.fromarray(call.image.pixels)
        text = [f"a photo of a {phrase}" for phrase in noun_phrases(call.question)]
        outputs = self.owl(**self.owl_processor(image, text, truncation=True))
        (found,) = self.owl_processor.post_process_grounded_object_detection(
            outputs, 0.1, [(image.height, image.width)]
        )
        pairs = zip(found["scores"].tolist(), found["boxes"].tolist(), strict=True)
        return [Detection(Box(*box), score) for score, box in sorted(pairs, reverse=True)]


def plain_answers(rows):
    loop, build, answers = PlainLoop(), Builder(), {}
    info = build.model(MODEL).info
    for sample in build.data(rows).load().samples:
        image = View(Picture(to_pixels(sample.image.read())))
        query = Query(image, sample.question, sample.instruction, sample.max_new_tokens, info, "")
        for spec in STRATEGIES:
            answers[sample.id, spec] = loop.answer(build.chain(spec), query)
    return answers


def eyechart_answers(rows):
    with tempfile.TemporaryDirectory() as out:
        records = eyechart.run(
            model=f"{MODEL}:tiles=off",
            data=rows,
            strategy=STRATEGIES,
            precision="fp32",
            out=out,
            progress=False,
            report=False,
        ).records()
    print(f"crops shown: {records['boxes'].dropna().map(len).sum()}")
    return records.set_index(["sample", "strategy"])["answer"].to_dict()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a JSONL file of questions")
    parser.add_argument("--images", type=int, default=3)
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.data.read_text().splitlines()]
    images = list(dict.fromkeys(row["image"] for row in rows))[: arguments.images]
    rows = [
        row | {"image": str(arguments.data.parent / row["image"])}
        for row in rows
        if row["image"] in images
    ]
    PlainLoop()  # So that neither side pays for imports or a cold disk.
    answers, seconds = [], []
    for side in (plain_answers, eyechart_answers):
        wall, cpu = time.perf_counter(), time.process_time()
        answers.append(side(rows))
        seconds.append((time.perf_counter() - wall, time.process_time() - cpu))
    same = sum(answers[1][key] == answer for key, answer in answers[0].items())
    print(f"{len(images)} images, {len(rows)} questions, {torch.get_num_threads()} threads")
    print(f"{same} of {len(answers[0])} answers are the same")
    for clock, plain, ours in zip(("wall", "CPU"), *seconds, strict=True):
        print(f"{clock}: plain loop {plain:.1f} s, eyechart {ours:.1f} s, {plain / ours:.2f}x")


if __name__ == "__main__":
    main()
