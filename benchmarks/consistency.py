"""Does `consistency`, which sees no labels, order the 19 corruptions as the labels do?

    python benchmarks/consistency.py [captions] [speed] [builtin] [vqav2] [--out FOLDER]

One set of SmolVLM's answers is scored both ways: about 1,000 on `builtin` and 1,800 on VQAv2. With
--out, a second call resumes. `captions` checks the method for free text, and `speed` times the
reading of JSON; neither needs a model.
"""

import argparse
import json
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu, spearmanr
from speed_setup import DATA, MODEL, VQA

import eyechart
from eyechart.metrics.meaning import agreement

SETS = {"builtin": ("builtin:size=48", "match"), "vqav2": (str(VQA), "vqa")}
HOSTILE = ["{", "[", '"', "'", "(", "{a:(", '{"a":', '"a":1,', "}{a:", "1,", " ", "\\", "/*", "[1,"]
CONTROLS = ["clean", "repeat", "blank"]


def scores_of(results):
    records = results.records()
    scores = records.pivot(index="sample", columns="perturbation", values="score")
    return scores.drop(columns=CONTROLS), scores["clean"], records.groupby("sample")["image_key"]


def rank_correlation(name, out):
    data, metric = SETS[name]
    study = {"data": data, "perturb": "imagenet_c:5", "metric": "consistency"}
    results = eyechart.run(model=f"{MODEL}:tiles=off", **study, out=out / name, progress=False)
    assert results.complete
    consistent, twice, images = scores_of(results)
    right, clean, _ = scores_of(eyechart.rescore(out / name, metric, report=False))
    members = [*right.reset_index().groupby(images.first().to_numpy()).indices.values()]

    def correlation(chosen):
        rows = np.concatenate([members[at] for at in chosen])
        return spearmanr(consistent.iloc[rows].mean(), right.iloc[rows].mean()).statistic

    draws = np.random.default_rng(0).integers(len(members), size=(1000, len(members)))
    low, high = np.nanpercentile([*map(correlation, draws)], [2.5, 97.5])
    table = right.mean().to_frame(metric).assign(consistency=consistent.mean())
    print(table.sort_values(metric).round(1).to_string())
    print(
        f"{name}: {len(right)} samples on {len(members)} images, {twice.isna().sum()} counted "
        f"apart. Clean: {clean.mean():.1f} by {metric}, consistency {twice.mean():.1f}. "
        f"Spearman's rho {correlation(range(len(members))):.3f} [{low:.2f}, {high:.2f}]",
        flush=True,
    )


def captions():
    lines = (DATA / "metric_parity" / "captions_vinvl.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    others = rows[1:] + rows[:1]
    same = {
        "two people's captions": [pair for r in rows for pair in combinations(r["references"], 2)],
        "a model's and a person's": [(r["prediction"], c) for r in rows for c in r["references"]],
    }
    unrelated = [
        agreement(*pair)
        for one, other in zip(rows, others, strict=True)
        for pair in zip(one["references"], other["references"], strict=False)
    ]
    print(
        f"{len(rows)} photos. Captions of two photos: mean {np.mean(unrelated):.1f}, and "
        f"{np.mean(np.equal(unrelated, 0)):.1%} score 0"
    )
    for name, pairs in same.items():
        scores = [agreement(*pair) for pair in pairs]
        area = mannwhitneyu(scores, unrelated).statistic / (len(scores) * len(unrelated))
        print(f"Of one photo, {name}: mean {np.mean(scores):.1f}, AUC {area:.3f}")


def speed():
    def seconds(metric, replies, labels):
        started = time.process_time()
        eyechart.score(metric, replies, labels)
        return time.process_time() - started

    labels = [json.dumps({"shop": f"Shop {n}", "total": f"{n}.50", "n": n}) for n in range(2000)]
    seconds("fields", labels[:1], labels[:1])
    for name, end in [("valid", "}"), ("broken", ",}")]:
        replies = [f"```json\n{one[:-1].replace('.50', '.5')}{end}\n```" for one in labels]
        print(f"{name} JSON: {1000 * seconds('fields', replies, labels) / 2000:.2f} ms a reply")
    for size in (9_000, 40_000, 160_000):
        texts = {u: f'{{"shop": {u * (size // len(u))}}}' for u in HOSTILE}
        times = {u: seconds("fields", [text], labels[:1]) for u, text in texts.items()}
        worst = max(times, key=times.get)
        print(f"{len(times)} hostile texts of {size:,}: at most {times[worst]:.2f} s ({worst!r})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["captions", "speed", *SETS])
    parser.add_argument("--out", type=Path, help="a folder in which to keep the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts:
            if part in SETS:
                rank_correlation(part, arguments.out or Path(scratch))
            else:
                {"captions": captions, "speed": speed}[part]()


if __name__ == "__main__":
    main()
