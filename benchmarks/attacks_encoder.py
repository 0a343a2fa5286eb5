"""How far each encoder attack moves one image's embedding, beside random noise of the same size.

The noise has the attack's own change in every pixel, with a random sign: the same L∞ and L2 size.
"""

import numpy as np
from attacks_setup import attack, crafting, load, parser, timed

from eyechart.core.images import to_pixels
from eyechart.core.views import Picture, View


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--share", type=float, default=0.1, help="of the paper's steps")
    options = arguments.parse_args()
    model, samples, _ = load(options)
    clean = to_pixels(samples[0].image.read())
    (anchor,) = model.embed([View(Picture(clean))])

    def distance(pixels):
        return (model.embed([View(Picture(pixels))])[0] - anchor).square().mean().item()

    print("attack                      largest    rms  distance  of noise  ratio")
    for name in ("encoder_fgsm", "encoder_bim", "encoder_pgd", "encoder_cw"):
        for severity in range(1, 6):
            spec = f"{name}:{severity}"
            if name != "encoder_fgsm":
                spec += f",steps={round(attack(spec).max_steps * options.share)}"
            crafted, _ = timed(model, crafting(attack(spec), model, clean, 0))
            change = crafted.pixels.astype(int) - clean
            noise = change * np.random.default_rng(0).choice([-1, 1], change.shape)
            moved = distance(crafted.pixels)
            by_noise = distance((clean + noise).clip(0, 255).astype(np.uint8))
            print(
                f"{spec:28}{np.abs(change).max():7}{np.sqrt(np.mean(change**2)):7.2f}"
                f"{moved:10.4f}{by_noise:10.4f}{moved / by_noise:7.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
