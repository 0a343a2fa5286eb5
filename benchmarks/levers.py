"""Whether `torch.compile` or a static cache would beat eyechart's own kernels and decoding.

python benchmarks/levers.py [--precision fp32]

It needs a C++ compiler. The first call, which compiles, is timed apart.
"""

import argparse
import statistics
import time

import torch
from plain import load_plain
from speed_setup import MODEL

from eyechart.core.calls import Request, Turn
from eyechart.core.models import Runtime
from eyechart.models.pretrained import PretrainedModel
from eyechart.runtime.hardware import describe_hardware
from eyechart.runtime.loading import quiet

RESOLUTION, BATCH, TOKENS, REPEATS = 256, 4, 32, 5


def report(title, work):
    seconds = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    print(f"{title}: {statistics.median(seconds[1:]):.3f} s; first {seconds[0]:.1f} s", flush=True)


def encoders(ours, plain):
    pixels = torch.randn(BATCH, 3, RESOLUTION, RESOLUTION, dtype=plain.model.dtype)
    tower = plain.model.model.vision_model
    compiled = torch.compile(tower, options={"freezing": True})
    for title, encoder in [
        ("transformers", tower),
        ("torch.compile", compiled),
        ("eyechart", ours.family.tower),
    ]:
        report(f"encoder, {title}", lambda encoder=encoder: encoder(pixels))


def decoders(ours, plain):
    """Long replies without an image, so that nearly all the time goes to decoding."""
    prompts = [f"Tell me a long story about {topic}." for topic in ("a cat", "rain", "tea", "ice")]
    requests = [Request((Turn("user", text),), TOKENS) for text in prompts]
    chats = [[{"role": "user", "content": [{"type": "text", "text": text}]}] for text in prompts]
    texts = plain.processor.apply_chat_template(chats, add_generation_prompt=True)
    inputs = plain.processor.tokenizer(texts, padding=True, return_tensors="pt")
    for cache in ("dynamic", "static"):
        options = {"max_new_tokens": TOKENS, "do_sample": False, "cache_implementation": cache}
        report(f"decoding, {cache} cache", lambda o=options: plain.model.generate(**inputs, **o))
    assert all(reply.output_tokens == TOKENS for reply in ours.generate(requests))
    report("decoding, eyechart", lambda: ours.generate(requests))


@quiet()
@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", default="fp32")
    runtime = Runtime("cpu", parser.parse_args().precision)
    print(MODEL, runtime, describe_hardware())
    ours = PretrainedModel(id=MODEL, resolution=RESOLUTION).load(runtime)
    plain = load_plain(MODEL, runtime, RESOLUTION)
    decoders(ours, plain)
    encoders(ours, plain)


if __name__ == "__main__":
    main()
