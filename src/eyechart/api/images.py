"""Perturbing single images, without a study or a run folder."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eyechart.core.errors import InputError
from eyechart.core.images import ImageLike, Pixels, to_pixels, to_png
from eyechart.core.keys import key_of
from eyechart.core.perturbations import Context, Perturbation
from eyechart.core.samples import Sample
from eyechart.report.outputs import check_output, signed, writing_output
from eyechart.study.builder import Builder
from eyechart.study.grammar import parse_spec
from eyechart.study.settings import checked_settings


def corrupt(
    image: ImageLike, name: str, severity: int | None = None, seed: int = 0, scale: str = "picture"
) -> Pixels:
    """One corruption of an image, as a new uint8 array: the pixels that a study would show.

    `scale="pixels"` gives ImageNet-C's definition of severity, as `--severity pixels` does.
    """
    if severity is not None and parse_spec(name).bare is not None:
        raise InputError(f"'{name}' has its severity already; leave out severity={severity}.")
    found = Builder().perturbations(name if severity is None else {name: {"severity": severity}})
    if len(found) > 1:
        raise InputError(f"'{name}' stands for {len(found)} corruptions. Name one, and a severity.")
    if _needs_a_model(found[0]):
        raise InputError(f"{found[0].spec} needs a model: use eyechart.attack or eyechart.run.")
    pixels = to_pixels(image)
    made = _corrupted(found[0], pixels, {"seed": seed, "severity": scale})
    return made.copy() if made is pixels or not made.flags.writeable else made


def perturb(
    image: ImageLike,
    perturbations: str | Sequence[Any],
    out: str | Path,
    *,
    model: Any = None,
    question: str | None = None,
    answer: str | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Write a PNG for each perturbation. With a model and a question, also ask about each.

    An answer attack aims away from `answer`, which defaults to the model's clean answer.
    """
    written = [perturbations] if isinstance(perturbations, str) else perturbations
    asked = [one for spec in written for one in Builder().perturbations(spec)]
    pixels = to_pixels(image)
    if question is None and any(one.scope == "strategy" for one in asked):
        raise InputError("An answer attack needs --model and --question.")
    if model is None and (question or any(map(_needs_a_model, asked))):
        raise InputError("Attacks, canvas=model and a question need a model: add --model.")
    stem = Path(image).stem if isinstance(image, str | Path) else "image"
    specs = ["clean"] * (model is not None) + [one.spec for one in asked]
    targets = {spec: _target(Path(out), stem, spec) for spec in specs}
    shared = Counter(targets.values())
    for spec, target in targets.items():
        if shared[target] > 1:
            targets[spec] = target.with_suffix(f".{key_of(spec)[:8]}.png")
    for target in targets.values():
        check_output(target, "image")

    def written_row(spec: str, made: Pixels) -> dict[str, Any]:
        with writing_output(targets[spec], "image") as file:
            file.write(signed(to_png(made)))
        return {"perturbation": spec, "image": str(targets[spec])}

    if model is None:
        return [written_row(one.spec, _corrupted(one, pixels, settings)) for one in asked]
    from eyechart.api.attacking import attacked

    return [
        {"perturbation": spec, "error": made}
        if isinstance(made, str)
        else written_row(spec, made.image) | ({"answer": made.answer} if question else {})
        for spec, made in attacked(model, [pixels], question, answer, asked, settings)
    ]


def _corrupted(perturbation: Perturbation, pixels: Pixels, given: dict[str, Any]) -> Pixels:
    settings = checked_settings(given, "")
    context = Context(settings.seed, settings.severity or "picture")
    sample = Sample("", pixels, "")
    perturbation.check([sample])
    return perturbation.run_alone(sample, context).image


def _needs_a_model(perturbation: Perturbation) -> bool:
    return (
        bool(perturbation.needs) or perturbation.kind == "attack" or perturbation.canvas == "model"
    )


def _target(folder: Path, stem: str, spec: str) -> Path:
    name = re.sub(r"[^\w.=-]+", "_", spec)
    return folder / f"{stem[:80]}.{name[:160]}.png"
