"""Peak memory of an attack as its steps and samples grow. Each size runs in a fresh process."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from attacks_setup import attack, crafting, direct_victim, load, parser, run_all

from eyechart.core.images import to_pixels

IN_FLIGHT = 2


def peak_megabytes(options, count, steps):
    model, samples, scorer = load(options)
    apgd = attack(f"apgd:steps={steps}")
    tasks = (
        crafting(apgd, model, to_pixels(sample.image.read()), 0, direct_victim(sample, scorer))
        for sample in samples[:count]
    )
    assert sum(crafted.steps for crafted in run_all(model, tasks, IN_FLIGHT)) == count * steps
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    options = parser(__doc__).parse_args()
    print("samples  steps  peak MB")
    for count, steps in [(2, 4), (2, 40), (20, 4)]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            peak = pool.submit(peak_megabytes, options, count, steps).result()
        print(f"{count:7}{steps:7}{peak:9.0f}", flush=True)


if __name__ == "__main__":
    main()
