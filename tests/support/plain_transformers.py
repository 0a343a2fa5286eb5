"""The reference for the adapter: transformers used by the book, one request at a time."""

import numpy as np
import torch
import transformers
from PIL import Image

from eyechart.core.calls import Request, Turn
from eyechart.core.views import Picture, View
from eyechart.runtime.tensors import to_tensor


def photo(width, height, seed=0):
    """Soft blotches with a little grain."""
    random = np.random.default_rng(seed)
    blotches = Image.fromarray(random.integers(0, 256, (5, 5, 3), dtype=np.uint8))
    soft = np.asarray(blotches.resize((width, height), Image.Resampling.BILINEAR))
    return (soft * 0.9 + random.uniform(0, 25, soft.shape)).astype(np.uint8)


def shown(pixels):
    return View(Picture(pixels))


def traced(pixels):
    """A differentiable view, and the tensor that gets its gradient."""
    tensor = to_tensor(pixels).requires_grad_()
    return View(Picture(pixels, tensor)), tensor


def asking(text, *views, tokens=8):
    return Request((Turn("user", text, views),), tokens)


class Reference:
    def __init__(self, source, images=True, attention="eager"):
        auto = (
            transformers.AutoModelForImageTextToText
            if images
            else transformers.AutoModelForCausalLM
        )
        self.model = auto.from_pretrained(
            source, dtype=torch.float32, attn_implementation=attention
        )
        self.processor = transformers.AutoProcessor.from_pretrained(source)
        self._images = images

    def inputs(self, request, **options):
        if self.model.config.model_type == "paligemma":
            images = [Image.fromarray(view.pixels) for view in request.images]
            text = "<image>" * len(images) + "\n".join(turn.text for turn in request.turns)
            inputs = self.processor([images], [text], return_tensors="pt")
            del inputs["labels"]
            return inputs
        messages = [{"role": turn.role, "content": self._content(turn)} for turn in request.turns]
        return self.processor.apply_chat_template(
            messages,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **{"processor_kwargs": options} if options else {},
        )

    def generate(self, request, **options):
        """The prompt's length, the reply's tokens, and the logits of each."""
        inputs = self.inputs(request, **options)
        output = self.model.generate(
            **inputs,
            max_new_tokens=request.max_new_tokens,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        length = inputs["input_ids"].shape[1]
        return length, tuple(output.sequences[0, length:].tolist()), torch.cat(output.logits)

    def _content(self, turn):
        if not self._images:
            return turn.text
        return [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image", "image": Image.fromarray(part.pixels)}
            for part in turn.parts
        ]
