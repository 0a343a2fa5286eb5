"""A grid of answers and attack steps on a model of LLaVA-1.5-7B's shape, with random weights.

python benchmarks/gpu.py [--images 32] [--batch-size 32] [--gradient-batch-size 4]
python benchmarks/gpu.py --tiny    # checks this script on any machine; its times mean nothing

It downloads nothing. Random weights never stop a reply, so each has a short answer's four tokens.
"""

import argparse
import time

import numpy as np
import tokenizers
import torch
import transformers as hf
from answers import PREAMBLES, race
from attacks_setup import BUILD, attack, crafting, direct_victim, run_all
from plain import PlainModel
from speed_setup import asking

from eyechart.core.models import Runtime
from eyechart.core.samples import SHORT_ANSWER
from eyechart.runtime.hardware import describe_hardware, placement
from eyechart.runtime.loading import quiet
from eyechart.runtime.tensors import from_tensor

SYSTEM = "A user asks about pictures, and an assistant replies. " * 3  # As long as Vicuna's.
QUESTION, ANSWER, EPS = "What is the man on the left holding?", "umbrella", 8 / 255
TEMPLATE = (
    f"<s>{SYSTEM} "
    "{% for turn in messages %}{{ turn.role | upper }}: {% for part in turn.content %}"
    "{{ '<image>\n' if part.type == 'image' else part.text }}{% endfor %}"
    "{{ ' ' if turn.role == 'user' else '</s>' }}{% endfor %}"
    "{% if add_generation_prompt %}ASSISTANT:{% endif %}"
)
SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
CLIP_LARGE, VICUNA_7B, TINY = (1024, 4096, 24, 16), (4096, 11008, 32, 32), (32, 64, 2, 2)


def build_processor():
    """Its tokenizer has about a token a word, as Vicuna's has."""
    bpe = tokenizers.ByteLevelBPETokenizer()
    texts = [SYSTEM, *PREAMBLES, f" USER: {QUESTION} {QUESTION}{SHORT_ANSWER} ASSISTANT: {ANSWER}"]
    special = ["<pad>", "<s>", "</s>", "<image>"]
    bpe.train_from_iterator(texts, min_frequency=1, show_progress=False, special_tokens=special)
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(bpe.to_str()),
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens={"image_token": "<image>"},
    )
    return hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 336}, crop_size=336),
        tokenizer,
        patch_size=14,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE,
    )


def build_model(tokenizer, tiny):
    vision, text = (
        dict(zip(SIZES, TINY if tiny else sizes, strict=True)) for sizes in (CLIP_LARGE, VICUNA_7B)
    )
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(**vision, image_size=336, patch_size=14),
        text_config=hf.LlamaConfig(
            **text, vocab_size=len(tokenizer) if tiny else 32064, max_position_embeddings=4096
        ),
        image_token_index=tokenizer.image_token_id,
    )
    device, dtype = placement(Runtime(precision="fp32" if tiny else None))
    with torch.device(device):
        model = hf.AutoModelForImageTextToText.from_config(config, dtype=dtype)
    model.lm_head.weight.data[tokenizer.all_special_ids] = 0
    model.generation_config.pad_token_id = tokenizer.pad_token_id
    return model


def plain_pgd(plain, canvases, steps, batch_size):
    reply = plain.reply_tokens(ANSWER)
    for at in range(0, len(canvases), batch_size):
        batch = canvases[at : at + batch_size]
        inputs = plain.inputs([asking(pixels, QUESTION + SHORT_ANSWER, 4) for pixels in batch])
        images = clean = plain.canvases(inputs)
        for _ in range(steps):
            loss = plain.losses(plain.showing(inputs, images.requires_grad_()), reply).sum()
            images = images.detach() + EPS / 4 * torch.autograd.grad(loss, images)[0].sign()
            images = images.clamp(clean.detach() - EPS, clean.detach() + EPS).clamp(0, 1)
        yield from map(from_tensor, images)


def our_pgd(ours, canvases, steps):
    row = {"image": canvases[0], "question": QUESTION, "answer": ANSWER}
    (sample,) = BUILD.data([row]).load().samples
    pgd, victim = attack(f"pgd:steps={steps}"), direct_victim(sample, None)
    tasks = (crafting(pgd, ours, pixels, 0, victim) for pixels in canvases)
    return run_all(ours, tasks, ours.gradient_batch_size)


def race_steps(plain, ours, canvases, steps, batch_size):
    seconds = []
    # Both sides end by copying their images from the device, so the clock waits for it.
    for made in (plain_pgd(plain, canvases, steps, batch_size), our_pgd(ours, canvases, steps)):
        start = time.perf_counter()
        assert len(list(made)) == len(canvases)
        seconds.append(time.perf_counter() - start)
    return f"plain {seconds[0]:.2f} s, eyechart {seconds[1]:.2f} s, {seconds[0] / seconds[1]:.2f}x"


@quiet()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="two narrow layers a network")
    parser.add_argument("--images", type=int, default=32, help="a quarter of them are attacked")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--batch-size", type=int, default=32, help="of the plain loop")
    parser.add_argument("--gradient-batch-size", type=int, default=4, help="of the plain attack")
    options = parser.parse_args()
    if not (options.tiny or torch.cuda.is_available()):
        parser.error("There is no GPU. --tiny checks the script without one.")
    torch.manual_seed(0)
    processor = build_processor()
    model = build_model(processor.tokenizer, options.tiny)
    print(f"{model.num_parameters():,} parameters", model.dtype, describe_hardware())
    ours = BUILD.model((model, processor)).load(Runtime())
    plain = PlainModel(model, processor, batch_size=options.batch_size)
    random = np.random.default_rng(0)
    for title in ("warm-up", "timed"):
        photos = random.integers(0, 256, (options.images, 480, 640, 3), np.uint8)
        grid = [(one, before + QUESTION + SHORT_ANSWER) for one in photos for before in PREAMBLES]
        print(f"{title}, {len(grid)} answers:", race((plain, ours), [grid], 4), flush=True)
        canvases = [ours.canvas(photo) for photo in photos[::4]]
        steps = options.steps if title == "timed" else 1
        result = race_steps(plain, ours, canvases, steps, options.gradient_batch_size)
        print(f"{title}, {len(canvases)} images × {steps} PGD steps:", result, flush=True)


if __name__ == "__main__":
    main()
