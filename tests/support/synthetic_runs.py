"""Stored runs made by hand, with scores that a test chooses."""

from dataclasses import fields, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from eyechart.core.records import Condition, Record, RunData

_GROUPS = {"gaussian_noise": "noise", "shot_noise": "noise", "zoom_blur": "blur"}
_ANSWER_ATTACKS = ("fgsm", "pgd", "apgd", "auto")


def condition(spec):
    """What the engine would store for a spec."""
    keyword, _, rest = spec.partition(":")
    parts = rest.split(",") if rest else []
    options = dict(part.split("=") for part in parts if "=" in part)
    severity = int(parts[0]) if parts and parts[0].isdigit() else None
    budget = int(options["eps"].split("/")[0]) if "eps" in options else None
    kind = {"clean": "clean", "blank": "control", "uniform_noise": "control"}.get(keyword)
    is_attack = keyword in _ANSWER_ATTACKS or keyword.startswith("encoder_")
    ungraded = ",".join(p for p in parts if not p.isdigit() and not p.startswith("eps="))
    canvas = ":canvas=model" if "canvas" in options else ""
    noise = f"uniform_noise:eps={budget}/255{canvas.replace(':', ',')}"
    return Condition(
        spec=spec,
        keyword=keyword,
        kind=kind or ("attack" if is_attack else "corruption"),
        group=_GROUPS.get(keyword, ""),
        series=f"{keyword}:{ungraded}" if ungraded else keyword,
        level=severity or budget,
        unit="severity" if severity else "/255" if budget else "",
        norm=None if budget is None else "linf",
        budget=budget,
        attack=spec.replace(",against=direct", ""),
        canvas=options.get("canvas", "image"),
        baseline=f"clean{canvas}",
        on=options.get("on", "input"),
        against=options.get("against", "adaptive") if keyword in _ANSWER_ATTACKS else None,
        source=options.get("source"),
        encoder=options.get("encoder"),
        control=noise if is_attack and budget else None,
    )


def cell(perturbation, scores, strategy="direct", model="m", data="d", **more):
    """Records for samples 0, 1, …; a score of None is an error. Other fields may be lists."""
    against = condition(perturbation).against
    records = pd.DataFrame({"score": pd.Series(list(scores), dtype=float)})
    failed = records["score"].isna()
    return records.assign(
        model=model,
        data=data,
        sample=[f"s{number}" for number in records.index],
        perturbation=perturbation,
        strategy=strategy,
        attacked=against and (strategy if against == "adaptive" else "direct"),
        status=np.where(failed, "error", "ok"),
        error=pd.Series("Out of memory.", records.index).where(failed),
        **({"prompt": "What is it?", "answer": "cat", "tuned_to": None} | more),
    )


def right(count, of):
    """The first `count` of `of` answers are right."""
    return [100.0] * count + [0.0] * (of - count)


def synthetic_run(
    *cells, folder="runs/x", per_image=1, metrics=None, axes=None, study=None, **sample_fields
):
    records = pd.concat(cells, ignore_index=True)
    metric_of = {name: (metrics or {}).get(name, "exact") for name in records["data"].unique()}
    numbers = records["sample"].str[1:].astype(int)
    records["image_key"] = "image" + (numbers // per_image).astype(str)
    records["metric"] = records["data"].map(metric_of)
    records["is_control"] = records["strategy"].str.contains("[:=](?:oracle|random)")
    if "linf" in records and "distance" not in records:
        records["distance"] = records["linf"].astype(float)
    for name in [field.name for field in fields(Record)] + [
        "read",
        "outcome",
        "hit",
        "verdicts",
        "apart",
    ]:
        if name not in records and name != "measures":
            records[name] = None
    records = records.astype({"linf": "Int64", "steps": "Int64", "box_unread": "boolean"})
    records = records.astype(dict.fromkeys(["image", "thumbnail", "difference"], "str"))
    samples = records[["data", "sample", "image_key"]].drop_duplicates(ignore_index=True)
    defaults = {
        "width": 64,
        "height": 48,
        "question": "What is it?",
        "answers": [["cat"]] * len(samples),
        "options": [[]] * len(samples),
        "true_boxes": [[]] * len(samples),
        "columns": [{}] * len(samples),
        "constant_answer": "dog",
        "constant_score": 0.0,
    }
    entry = {
        "started": "2027-01-01T00:00:00+00:00",
        "command": "eyechart run --model m --data d",
        "study": {"seed": 0} | (study or {}),
        "versions": {"eyechart": "0.1.0"},
        "hardware": {"cores": "2"},
    }
    return RunData(
        folder=Path(folder),
        records=records,
        samples=samples.assign(**(defaults | sample_fields)),
        conditions={spec: condition(spec) for spec in records["perturbation"].unique()},
        models={m: {"spec": m, "axes": (axes or {}).get(m, {})} for m in records["model"].unique()},
        ceilings={m: 1000.0 if m == "cider" else 100.0 for m in metric_of.values()},
        history=[entry],
    )


def pictured(folder, count, of, side=64):
    """Record fields that give the first `count` of `of` samples a picture of noise."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    first = len(list((folder / "images").iterdir()))
    names = [f"images/{first + number}.jpg" for number in range(count)]
    for number, name in enumerate(names, first):
        pixels = np.random.default_rng(number).integers(0, 256, (side * 3 // 4, side, 3), np.uint8)
        Image.fromarray(pixels).save(folder / name, quality=80)
    names += [None] * (of - count)
    return {"thumbnail": names, "difference": names}


def full_run(folder, models=("small", "large"), data=("d",), n=40):
    """A run with the data for every section of the report."""
    attacks = ["pgd:eps=4/255", "pgd:eps=8/255", "pgd:eps=8/255,against=direct"]
    kept = {"clean": 0.8, "gaussian_noise:1": 0.7, "gaussian_noise:3": 0.5, "zoom_blur:3": 0.3}
    kept |= {"blank": 0.1, "uniform_noise:eps=8/255": 0.8} | dict.fromkeys(attacks, 0.05)
    maps = [{"grid": (np.eye(4) + 0.1).tolist(), "extent": [0, 0, 1, 1]}]
    cells = []
    for model, name, (spec, share) in product(models, data, kept.items()):
        more = pictured(folder, 2, n) | {"attention": [maps] * 2 + [None] * (n - 2)}
        more |= {"model": model, "data": name, "entropy": 2.0, "entropy_normalised": 0.7}
        if spec in attacks:
            more |= {"linf": condition(spec).budget, "steps": 5, "loss_start": 1, "loss_end": 2}
        count = round(n * share * (1 if model == models[0] else 1.1))
        boxes = {"boxes": [[[8, 8, 40, 32]]] * n, "iou": share, "box_unread": False}
        gain = n // 2 if "against" in spec else 2
        cells.append(cell(spec, right(count, n), **more))
        cells.append(cell(spec, right(count + gain, n), "visual_cot", **more, **boxes))
    layout = {"name": "table-2", "rows": ["model", "strategy"], "columns": ["perturbation"]}
    for own in cells:
        own["outcome"], own["reading"] = np.where(own["score"], "right", "wrong"), own["score"]
    run = synthetic_run(
        *cells,
        folder=folder,
        axes={model: {"size": f"{number}B"} for number, model in enumerate(models, 1)},
        study={"tables": [layout]},
        true_boxes=[[[4, 4, 36, 36]]] * (n * len(data)),
    )
    return replace(run, measures={"reading": "higher"})
