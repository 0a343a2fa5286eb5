"""One gradient step against plain autograd with frozen weights.

python benchmarks/gradient_step.py [--precision fp32] [--steps 3]

One baseline goes through the model's processor, as eyechart does. The other replaces the processor
with a single resize, which is quicker and shows the model slightly different pixels.
"""

import statistics
import time

import torch
from answers import common_options, load_both
from speed_setup import asking, read_rows
from torch.nn.functional import cross_entropy

from eyechart.core.calls import Request, Turn
from eyechart.core.images import to_pixels
from eyechart.core.samples import SHORT_ANSWER
from eyechart.core.views import Picture, View
from eyechart.runtime.loading import quiet
from eyechart.runtime.tensors import to_tensor


def contenders(plain, ours, pixels, question, reply):
    """Each gives the loss of an image."""
    inputs = plain.inputs([asking(pixels, question, 16)])

    def through_processor(image):
        processed = plain.processor.image_processor(
            [[image]], do_rescale=False, return_tensors="pt"
        )
        values = processed["pixel_values"]
        return plain.losses({**inputs, "pixel_values": values.to(plain.model.dtype)}, reply)[0]

    def one_resize(image):
        return plain.losses(plain.showing(inputs, image[None]), reply)[0]

    def eyechart(image):
        request = Request((Turn("user", question, (View(Picture(pixels, image)),)),), 16)
        logits = ours.logits([request], [[reply]])[0][0]
        return cross_entropy(logits, torch.tensor(reply, device=logits.device))

    return {"through the processor": through_processor, "one resize": one_resize, "ours": eyechart}


@quiet()
def main():
    parser = common_options(__doc__)
    parser.add_argument("--steps", type=int, default=3, help="timed steps, after one to warm up")
    options = parser.parse_args()
    plain, ours = load_both(options)
    row = read_rows(options.samples)[0]
    pixels, reply = to_pixels(row["image"]), ours.answer_tokens(row["answers"][0])
    losses = contenders(plain, ours, pixels, row["question"] + SHORT_ANSWER, reply)
    seconds, gradients = {name: [] for name in losses}, {}
    for _ in range(options.steps + 1):
        for name, loss in losses.items():
            image = to_tensor(pixels).to(ours.device).requires_grad_()
            start = time.perf_counter()
            gradients[name] = torch.autograd.grad(loss(image), image)[0].flatten().cpu()
            seconds[name].append(time.perf_counter() - start)
    fast = statistics.median(seconds.pop("ours")[1:])
    for name, times in seconds.items():
        slow = statistics.median(times[1:])
        cosine = torch.cosine_similarity(gradients[name], gradients["ours"], dim=0)
        print(
            f"one step, {name}: plain {slow:.2f} s, eyechart {fast:.2f} s, {slow / fast:.2f}x, "
            f"cosine between the gradients {cosine:.3f}"
        )


if __name__ == "__main__":
    main()
