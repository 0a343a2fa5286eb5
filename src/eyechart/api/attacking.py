"""One attack on one sample: the engine's work units, without a study or a store."""

import base64
import html
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from eyechart.core import thumbnails
from eyechart.core.calls import without_thoughts
from eyechart.core.errors import EyechartError, InputError, SampleError
from eyechart.core.images import ImageBytes, ImageLike, Pixels, shrunk, to_pixels
from eyechart.core.models import ModelSpec
from eyechart.core.perturbations import Clean, Perturbation
from eyechart.engine import checks
from eyechart.engine.drawing import DrawnData, find_supplied, with_keys
from eyechart.engine.plan import PlannedCell
from eyechart.engine.units import AnswerUnit, CraftUnit, Job, Result, RunSettings, Stage, Unit
from eyechart.engine.worker import Worker
from eyechart.study.builder import Builder
from eyechart.study.settings import checked_settings

_ANY_QUESTION = "What is in the image?"


@dataclass(frozen=True, eq=False)
class Attacked:
    """An attack's image, as uint8 height × width × 3, and its figures."""

    spec: str
    clean_answer: str
    answer: str
    linf: int | None
    """The largest change, in 8-bit levels. None if the size changed."""
    l2: float | None
    """The change's length, over pixel values from 0 to 1."""
    steps: int
    queries: int
    images: list[Pixels] = field(repr=False)
    clean_image: Pixels = field(repr=False)

    @property
    def image(self) -> Pixels:
        return self.images[0]

    def _repr_html_(self) -> str:
        shown = {
            f"clean: {self.clean_answer}": thumbnails.thumbnail(self.clean_image),
            f"{self.spec}: {self.answer}": thumbnails.thumbnail(self.image),
        }
        if self.linf is not None and self.image.shape == self.clean_image.shape:
            change = (
                f"The change, amplified: L∞ {self.linf}/255, L2 {self.l2:.3g}, {self.steps} steps"
            )
            shown[change] = thumbnails.difference(self.clean_image, self.image)
        figures = "".join(
            f'<figure><img src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'
            f"<figcaption>{html.escape(caption)}</figcaption></figure>"
            for caption, jpeg in shown.items()
        )
        return f'<div class="tex2jax_ignore mathjax_ignore" style="display:flex">{figures}</div>'


def attack(
    model: Any,
    image: ImageLike | list[ImageLike],
    question: str,
    attack: Any = "auto",
    *,
    answer: str | None = None,
    **settings: Any,
) -> Attacked:
    """Attack one image, or a list of them, away from `answer`: by default the model's own.

    `settings` are `strategy`, `metric`, `seed`, `device` and `precision`, as `run` takes them.
    """
    found = Builder().perturbations(attack)
    if len(found) > 1:
        raise InputError(f"'{attack}' stands for {len(found)} attacks. Name one.")
    images = [to_pixels(one) for one in (image if isinstance(image, list) else [image])]
    *_, (_, made) = attacked(model, images, question, answer, found, settings)
    if isinstance(made, str):
        raise EyechartError(made)
    return made


def attacked(
    model: Any,
    images: list[Pixels],
    question: str | None,
    answer: str | None,
    perturbations: list[Perturbation],
    given: Mapping[str, Any],
) -> Iterator[tuple[str, Attacked | str]]:
    """By spec, the clean image and then what each perturbation made of it, or why it failed."""
    builder, asked = Builder(), checked_settings(given, "")
    victim, chain = builder.model(model), builder.chain(asked.strategy)
    if chain.rewriter:
        raise InputError(f"{chain.spec} needs a study: use eyechart.run, or reword the question.")
    settings = RunSettings(asked.runtime, asked.seed, asked.severity or "picture", save_images=True)
    limit = settings.max_pixels(victim)

    def data_for(reference: str) -> DrawnData:
        row = {"id": "1", "question": question or _ANY_QUESTION, "answer": reference}
        rows = [builder.data([row | {"image": image}]).load() for image in images]
        sample = rows[0].samples[0].with_images(one.samples[0].image for one in rows)
        metric = builder.metric(asked.metric or rows[0].metric)
        return DrawnData("", metric, with_keys([sample], [0]), [sample])

    def run(model: ModelSpec, unit: Unit, scorers: Any = None) -> Result:
        needed = checks.needs_of(model, [victim], perturbations)
        stage = Stage(model, settings, needed, scorers or {}, bool(scorers))
        [[result]] = worker.run(stage, iter([unit]))
        if result.record.error is not None:
            raise SampleError(result.record.error)
        return result

    def made_by(perturbation: Perturbation) -> Attacked:
        find_supplied(perturbation, data)
        cell, [drawn] = PlannedCell(victim, data, perturbation, chain, settings), data.drawn
        job, files = Job("", drawn, chain, files=cell.supplied(drawn)[0]), dict[str, bytes]()
        if cell.crafted:
            aimed = replace(job, chain=cell.attacked or chain, may_stop=cell.may_stop)
            _, record, files = run(
                cell.crafter, CraftUnit([aimed], cell.crafted, max_pixels=limit), {"": data.scorer}
            )
            saved = tuple(ImageBytes(name, files[name]) for name in record.images)
            job = replace(job, crafted=record, files=saved)
        _, record, more = run(victim, AnswerUnit([job], perturbation, max_pixels=limit))
        reply, pixels = record.answer or "", [to_pixels((files | more)[n]) for n in record.images]
        before = reply if clean_answer is None else clean_answer
        figures = record.linf, record.l2, record.steps or 0, record.queries or 0
        return Attacked(
            perturbation.spec, before, reply, *figures, pixels, shrunk(images[0], limit)
        )

    data, clean_answer = data_for(answer or "?"), None
    checks.check_grid([victim], perturbations, [chain], [data])
    with closing(Worker()) as worker:
        for perturbation in [Clean(), *perturbations]:
            try:
                made = made_by(perturbation)
            except SampleError as error:
                if clean_answer is None:
                    raise EyechartError(f"The model failed on the clean image: {error}") from None
                yield perturbation.spec, str(error)
                continue
            if clean_answer is None:
                clean_answer = made.answer
                data = data if answer else data_for(without_thoughts(clean_answer) or "?")
            yield perturbation.spec, made
