"""How often the 95% intervals hold the truth, and how often a claim is false, by simulation.

Usage: python benchmarks/intervals.py [coverage|compare|winners|speed] [TRIALS]
"""

import re
import sys
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import ndtr, ndtri

from eyechart import stats
from eyechart.report import findings
from eyechart.report.compare import compare
from eyechart.report.findings.strategies import best_defence
from eyechart.report.runs import panels_of

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.synthetic_runs import cell, synthetic_run

SIZES = (20, 50, 100, 500)
_CLAIM = re.compile("scores higher than|helps under|It gains|It costs|It is (more|less)|is better")


@dataclass(frozen=True)
class World:
    """A score rises with a normal ease, part of which all questions on an image share."""

    name: str
    clean: float
    perturbed: float
    """Both are the true mean scores."""
    kind: str = "binary"
    shared: float = 0.5
    """The correlation of ease between two questions on one image."""
    questions: tuple[int, int] = (1, 5)
    agreement: float = 0.8
    """The correlation of a question's ease between two conditions."""

    @property
    def ceiling(self):
        return 1000.0 if self.kind == "cider" else 100.0

    @property
    def pdr(self):
        return 100 * (1 - self.perturbed / self.clean)

    def draw(self, random, n, means):
        """A row of paired scores for each true mean, and each sample's image."""
        images = np.arange(n).repeat(random.integers(*self.questions, n, endpoint=True))[:n]
        shape = len(means) + 1, n
        of_image = random.standard_normal(shape)[:, images]
        ease = self.shared**0.5 * of_image + (1 - self.shared) ** 0.5 * random.normal(size=shape)
        ease = self.agreement**0.5 * ease[0] + (1 - self.agreement) ** 0.5 * ease[1:]
        return self._scores(ease, np.array(means)[:, None]), images

    def _scores(self, ease, means):
        if self.kind == "cider":  # Weibull, with a deviation of 0.68 times the mean.
            return means * (-np.log(ndtr(-ease))) ** (2 / 3) / 0.902745
        if self.kind == "vqa":  # The steps 30, 60, 90 and 100, placed so as to keep the mean.
            spread = np.minimum(means, 100 - means) / 100
            steps = zip((30, 30, 30, 10), (0.3, 0.0, -0.2, -0.3), strict=True)
            return sum(step * (ease < ndtri(means / 100 + shift * spread)) for step, shift in steps)
        return 100.0 * (ease < ndtri(means / 100))


MID_RANGE = (
    World("60 to 40", 60, 40),
    World("70 to 60", 70, 60),
    World("50 to 30, weakly correlated", 50, 30, shared=0.2),
    World("50 to 30, strongly correlated", 50, 30, shared=0.9),
    World("60 to 40, one question an image", 60, 40, questions=(1, 1)),
    World("VQA, 65 to 45", 65, 45, "vqa"),
    World("CIDEr, 110 to 70", 110, 70, "cider", questions=(1, 1)),
)
EXTREME = (
    World("98 to 95", 98, 95),
    World("90 to 2", 90, 2),
    World("10 to 5", 10, 5),
    World("80 to 80, few changes", 80, 80, agreement=0.98),
    World("VQA, 95 to 5", 95, 5, "vqa"),
    World("CIDEr, 110 to 3", 110, 3, "cider", questions=(1, 1)),
)


def share_covering(estimates, truth):
    """In percent, of the estimates that are defined."""
    defined = [estimate for estimate in estimates if not np.isnan(estimate.value)]
    return 100 * np.mean([estimate.low <= truth <= estimate.high for estimate in defined])


def coverage(world, n, trials):
    """Of the clean score, the perturbed score and the PDR."""
    random = np.random.default_rng([n, *world.name.encode()])
    rows = []
    for _ in range(trials):
        (clean, perturbed), images = world.draw(random, n, [world.clean, world.perturbed])
        scores = [stats.mean_score(row, images, world.ceiling) for row in (clean, perturbed)]
        rows.append([*scores, stats.drop_rate(clean, perturbed, images, world.ceiling)])
    truths = world.clean, world.perturbed, world.pdr
    return [share_covering(*pair) for pair in zip(zip(*rows, strict=True), truths, strict=True)]


def coverage_of_means(world, n, trials):
    """Over 4 data sets of 2 cells: of the mean score, difference, PDR and difference in PDR."""
    random = np.random.default_rng([n, *world.name.encode()])
    halfway = (world.clean + world.perturbed) / 2
    means = [world.clean, world.perturbed, world.perturbed, world.clean, halfway, halfway]
    figures = (
        lambda s, at, *rest: stats.Mean([s[at]], *rest),
        lambda s, at, *rest: stats.Difference(s[[0, at]], *rest),
        lambda s, at, *rest: stats.DropRate(s[[0, at]], *rest),
        lambda s, at, *rest: stats.DropRateDifference(s[[0, at, 3, 3 + at]], *rest),
    )
    estimates = [[] for _ in figures]
    for _ in range(trials):
        sets = [world.draw(random, n, means) for _ in range(4)]
        for found, figure in zip(estimates, figures, strict=True):
            cells = [[figure(s, c, images, world.ceiling) for c in (1, 2)] for s, images in sets]
            found.append(stats.mean_over(cells))
    truths = world.perturbed, world.clean - world.perturbed, world.pdr, world.pdr / 2
    return [share_covering(*pair) for pair in zip(estimates, truths, strict=True)]


def alarms(world, n, trials, *, cells=40, drop=0.0, max_drop=0.0, everywhere=False):
    """Percent of studies with a regression, and the percent of scores that differ between runs.

    The first cell falls by `drop`, or all do. Every cell also falls by `max_drop`, the most that
    must not be flagged. Cells are independent, which is the worst case for false alarms.
    """
    random = np.random.default_rng([n, cells, *world.name.encode()])
    raised, changed = [], []
    for _ in range(trials):
        drops = []
        for at, base in enumerate(np.linspace(world.clean, world.perturbed, cells)):
            new = base - max_drop - (drop if at == 0 or everywhere else 0)
            scores, images = world.draw(random, n, [base, new])
            drops.append(stats.Difference(scores, images, world.ceiling))
        pooled, alone = stats.regression_p_values(drops, max_drop)
        raised.append(min(pooled, *alone) <= stats.FALSE_ALARM_RATE)
        changed.append(np.mean(scores[0] != scores[1]))
    return 100 * np.mean(raised), 100 * np.mean(changed)


def copies_alarms(world, n, trials, cells=11):
    """As `alarms`, where every cell changes on the very same samples."""
    random = np.random.default_rng([n, *world.name.encode()])
    draws = (world.draw(random, n, [world.clean] * 2) for _ in range(trials))
    found = (stats.regression_p_values([stats.Difference(*d, 100)] * cells) for d in draws)
    return 100 * np.mean([min(pooled, *alone) <= 0.05 for pooled, alone in found])


def gate_on(images, questions, cells, new_score):
    """What `compare` says of a fall from 100 to `new_score` in every cell."""
    specs = ["clean", *(f"corruption{number}:1" for number in range(cells - 1))]
    base, new = (
        synthetic_run(*(cell(s, [score] * images * questions) for s in specs), per_image=questions)
        for score in (100, new_score)
    )
    table = compare(base, new)
    return next((name for name in ("regression", "incomplete") if table[name].any()), "passes")


def winners(world, n, trials, models, defences):
    """Percent of reports that call any of equally good models or defences better than another."""
    names = [f"m{number}" for number in range(models)]
    strategies = ["direct", *(f"jpeg:{50 + number}" for number in range(defences))]
    specs = ["clean", "zoom_blur:3", "shot_noise:3", "pgd:eps=4/255"]
    places = list(product(names, specs, strategies))
    run = synthetic_run(
        *(cell(spec, [0] * n, strategy, model) for model, spec, strategy in places),
        axes={name: {"encoder": name} for name in names},
        per_image=world.questions[1],
    )
    means = [world.clean if spec == "clean" else world.perturbed for _, spec, _ in places]
    random, claimed = np.random.default_rng([n, models, defences]), 0
    for _ in range(trials):
        run.records["score"] = world.draw(random, n, means)[0].ravel()
        panels = panels_of([run])
        found = list(findings.axis_findings(panels))
        for panel in panels if defences else []:
            found += [best_defence(panel), *findings.strategy_findings(panel)]
        claimed += any(_CLAIM.search(f"{one.headline} {one.text}") for one in found)
    return 100 * claimed / trials


def print_coverage(trials):
    for title, measure, worlds, count in (
        ("Mid-range: clean score, perturbed score, PDR", coverage, MID_RANGE, trials),
        ("Extremes: clean score, perturbed score, PDR", coverage, EXTREME, trials // 2),
        (
            "Means over data sets: score, difference, PDR, difference in PDR",
            coverage_of_means,
            (MID_RANGE[0], EXTREME[1]),
            trials // 2,
        ),
    ):
        print(f"\n{title}. Coverage in % of {count} trials, at n = {SIZES}")
        for world in worlds:
            shares = (" ".join(f"{x:5.1f}" for x in measure(world, n, count)) for n in SIZES)
            print(f"{world.name:32}", " | ".join(shares), flush=True)


def print_compare(trials):
    print(f"\ncompare, in % of {trials} studies")
    for world in (
        World("close runs", 60, 30, agreement=0.95),
        World("distant runs", 60, 30, agreement=0.8),
        World("very distant runs", 60, 30, agreement=0.6),
        World("distant runs, VQA", 60, 30, "vqa"),
    ):
        false_alarms = {n: alarms(world, n, trials) for n in (20, 100, 500)}
        print(
            f"{world.name} ({false_alarms[500][1]:.0f}% of scores differ):",
            *(f"false alarms at n = {n}: {rate:.1f};" for n, (rate, _) in false_alarms.items()),
            f"with one cell: {alarms(world, 500, trials * 5, cells=1)[0]:.1f};",
            f"with 11 copies of one cell: {copies_alarms(world, 100, trials):.1f};",
            f"at max_drop = 5: {alarms(world, 500, trials, max_drop=5)[0]:.1f};",
            f"10 points in one cell caught: {alarms(world, 500, trials // 4, drop=10)[0]:.1f};",
            f"2 in all: {alarms(world, 500, trials // 4, drop=2, everywhere=True)[0]:.1f}",
            flush=True,
        )
    sizes = [(8, 1, cells) for cells in (1, 11, 100, 500)] + [(6, 20, 9), (5, 1, 9)]
    for images, questions, cells in sizes:
        fallen, same = (gate_on(images, questions, cells, score) for score in (0, 100))
        print(f"{images} images × {questions}, {cells} cells: to 0 {fallen}; identical {same}")


def print_winners(trials):
    print(f"\nAny winner among equals, in % of {trials} studies")
    for models, defences in ((2, 0), (4, 0), (1, 1), (1, 6), (3, 2)):
        rates = []
        for n, questions in ((24, 3), (200, 1)):
            world = World("equals", 70, 50, questions=(questions, questions))
            rates.append(f"n = {n}: {winners(world, n, trials, models, defences):.1f}")
        print(f"{models} models, {defences} defences:", "; ".join(rates), flush=True)


def print_speed(_trials):
    world, random = MID_RANGE[5], np.random.default_rng(0)
    for cells, n in ((500, 1000), (10, 50_000)):
        (clean, *rows), images = world.draw(random, n, [world.clean] + [world.perturbed] * cells)
        start = time.process_time()
        for row in rows:
            stats.mean_score(row, images, world.ceiling)
            stats.drop_rate(clean, row, images, world.ceiling)
        print(f"Score and PDR of {cells} cells × {n} samples: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    parts = {
        "coverage": print_coverage,
        "compare": print_compare,
        "winners": print_winners,
        "speed": print_speed,
    }
    for part in sys.argv[1:2] or parts:
        parts[part](int(sys.argv[2]) if sys.argv[2:] else 2000)
