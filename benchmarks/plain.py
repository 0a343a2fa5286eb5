"""The baseline of the speed benchmarks: batched transformers, and autograd with frozen weights."""

import math

import torch
from PIL import Image
from torch.nn.functional import cross_entropy, interpolate
from transformers import AutoModelForImageTextToText, AutoProcessor

from eyechart.core.boxes import Box
from eyechart.core.calls import Attention, Reply
from eyechart.runtime.hardware import placement


def load_plain(name, runtime, resolution=None, batch_size=8):
    """A SmolVLM with one tile."""
    device, dtype = placement(runtime)
    model = AutoModelForImageTextToText.from_pretrained(name, dtype=dtype).to(device)
    processor = AutoProcessor.from_pretrained(name, do_image_splitting=False)
    return PlainModel(model, processor, resolution, batch_size)


class PlainModel:
    """It takes eyechart's requests, so that both sides of a benchmark are asked the same."""

    def __init__(self, model, processor, resolution=None, batch_size=8):
        self.model, self.processor = model.eval().requires_grad_(False), processor
        self.batch_size = batch_size
        self._maps = {}
        processor.tokenizer.padding_side = "left"
        if resolution:
            step = model.config.vision_config.patch_size * model.config.scale_factor
            processor.image_processor.max_image_size = {"longest_edge": resolution}
            processor.image_seq_len = (resolution // step) ** 2

    def inputs(self, requests):
        chats = [
            [{"role": "user", "content": [*images, {"type": "text", "text": request.text}]}]
            for request in requests
            for images in [[{"type": "image"}] * len(request.images)]
        ]
        return self.processor(
            text=self.processor.apply_chat_template(chats, add_generation_prompt=True),
            images=[[Image.fromarray(view.pixels) for view in r.images] for r in requests],
            padding=True,
            return_tensors="pt",
        ).to(self.model.device, self.model.dtype)

    def generate(self, requests):
        return self.decode(self.inputs(requests), max(r.max_new_tokens for r in requests))

    @torch.inference_mode()
    def decode(self, inputs, tokens):
        output = self.model.generate(**inputs, max_new_tokens=tokens, do_sample=False)
        replies = output[:, inputs["input_ids"].shape[1] :]
        texts = self.processor.batch_decode(replies, skip_special_tokens=True)
        return [Reply(text.strip()) for text in texts]

    def attention(self, requests):
        """Maps are kept, so that two strategies locate a region once."""
        keys = [(request.images[0].key, request.text) for request in requests]
        new = {key: r for key, r in zip(keys, requests, strict=True) if key not in self._maps}
        if new:
            self._maps |= zip(new, self._attention(list(new.values())), strict=True)
        return [[self._maps[key]] for key in keys]

    @torch.inference_mode()
    def _attention(self, requests):
        inputs = self.inputs(requests)
        # Only the language model needs the slower attention that returns its weights.
        self.model.set_attn_implementation({"text_config": "eager"})
        layers = self.model.model(**inputs, output_attentions=True).attentions
        self.model.set_attn_implementation({"text_config": "sdpa"})
        last = torch.stack([layer[:, :, -1].mean(1) for layer in layers], dim=1)
        for request, ids, weights in zip(requests, inputs.input_ids, last, strict=True):
            tokens = weights[:, ids == self.model.config.image_token_id].numpy()
            grid = tokens.reshape(len(tokens), math.isqrt(tokens.shape[1]), -1)
            yield Attention(tokens, grid, Box(0, 0, *request.images[0].size))

    def normalised(self, images, side):
        """From a batch in [0, 1], with at most one resize: far cheaper than the processor's."""
        if images.shape[-2:] != (side, side):
            images = interpolate(images, (side, side), mode="bicubic", antialias=True)
        mean, std = self._statistics(images)
        return ((images - mean) / std).to(self.model.dtype)

    def canvases(self, inputs):
        """What the encoder sees of each image, in [0, 1]."""
        pixels = inputs["pixel_values"].flatten(0, -4).float()
        mean, std = self._statistics(pixels)
        return ((pixels * std + mean) * 255).round() / 255

    def showing(self, inputs, images):
        """The same prompts, about other images."""
        like = inputs["pixel_values"]
        return {**inputs, "pixel_values": self.normalised(images, like.shape[-1]).view(like.shape)}

    def losses(self, inputs, reply):
        """The mean cross-entropy of one reply's tokens after each prompt."""
        target = inputs["input_ids"].new_tensor(reply).expand(len(inputs["input_ids"]), -1)
        longer = {
            "input_ids": torch.cat([inputs["input_ids"], target[:, :-1]], dim=1),
            "attention_mask": torch.cat([inputs["attention_mask"], target[:, :-1] >= 0], dim=1),
        }
        output = self.model(**inputs | longer, use_cache=False, logits_to_keep=len(reply))
        return cross_entropy(output.logits.float().mT, target, reduction="none").mean(1)

    def reply_tokens(self, answer):
        tokenizer = self.processor.tokenizer
        return [*tokenizer.encode(f" {answer}", add_special_tokens=False), tokenizer.eos_token_id]

    def _statistics(self, like):
        settings = self.processor.image_processor
        return like.new_tensor([settings.image_mean, settings.image_std]).view(2, 3, 1, 1)
