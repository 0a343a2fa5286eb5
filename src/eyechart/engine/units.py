"""Work units: what executors carry to workers, what is done with them, and what comes back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple, Self

from eyechart.core import attention, thumbnails
from eyechart.core.calls import Attend, Reply, Request, Steps
from eyechart.core.errors import FAILURES, EyechartError, SampleError, explain
from eyechart.core.images import (
    ImageBytes,
    ImageSource,
    Pixels,
    shrunk,
    shrunk_size,
    to_pixels,
    to_png,
)
from eyechart.core.keys import digest, key_of
from eyechart.core.metrics import Grade, Scorer
from eyechart.core.models import Capability, ModelSpec, Runtime
from eyechart.core.perturbations import Context, Perturbation, have_one_size
from eyechart.core.records import Record, SeverityScale
from eyechart.core.samples import DrawnSample, Sample
from eyechart.core.strategies import Chain
from eyechart.core.threats import L2, Linf
from eyechart.core.victims import Transcript, Victim
from eyechart.core.views import Picture, View
from eyechart.engine.scheduler import Allowance
from eyechart.metrics.grading import grade

_BYTES_PER_VALUE_UNDER_ATTACK = 32


@dataclass(frozen=True)
class RunSettings:
    """What all the cells of a run share."""

    runtime: Runtime = field(default_factory=Runtime)
    seed: int = 0
    severity: SeverityScale = "picture"
    attention: bool = False
    save_images: bool = False
    identities: Mapping[str, str] = field(default_factory=dict)
    """By fingerprint, the generation of each model whose weights cannot be seen."""
    allowance: Allowance = field(default_factory=Allowance)

    def of_model(self, model: ModelSpec) -> tuple[str, str | None]:
        """Its identity and its precision."""
        local = self.runtime.precision if model.info.local else None
        identity = model.identity()
        return self.identities.get(identity, identity), model.info.precision or local

    def of_chain(self, chain: Chain) -> str:
        """Its identity, with the generation of its rewriter if that is a later one."""
        first = chain.rewriter.llm.identity() if chain.rewriter else ""
        now = self.identities.get(first, first)
        return chain.identity() + (now if now != first else "")

    def max_pixels(self, model: ModelSpec) -> int | None:
        """A severity in pixels does more harm to a shrunk image, so none is shrunk unasked."""
        is_shrunk = self.severity == "picture" or model.info.is_max_pixels_named
        return model.info.max_pixels if is_shrunk else None


@dataclass(frozen=True)
class Stage:
    """One model doing one kind of work. A worker holds one stage's model at a time."""

    model: ModelSpec
    settings: RunSettings
    needs: Mapping[Capability, str] = field(default_factory=dict)
    """Each capability that the work needs, and what for."""
    scorers: Mapping[str, Scorer] = field(default_factory=dict)
    """By data set, for attacks."""
    crafts: bool = False
    note: Callable[[Iterable[str]], None] | None = None
    """Is told the keys of the jobs under way, by a worker that would take the run down with it."""


@dataclass(frozen=True, slots=True)
class Job:
    """One record to make, or one attack."""

    key: str
    drawn: DrawnSample
    chain: Chain
    """The strategy that answers, or that is attacked."""
    rewrite: str | None = None
    may_stop: bool = False
    crafted: Record | None = None
    files: tuple[ImageSource, ...] = ()
    """The crafted images as saved, so that the answer is theirs; or else the supplied one."""


class TextJob(NamedTuple):
    """A question to rewrite, or an answer to judge."""

    key: str
    request: Request

    @classmethod
    def of(cls, model_key: object, request: Request) -> Self:
        turns = [(turn.role, turn.text) for turn in request.turns]
        return cls(key_of(model_key, turns, request.max_new_tokens), request)


class Result(NamedTuple):
    key: str
    record: Record
    files: dict[str, bytes]
    """By path in the run folder. Only the driver writes them."""

    def reply(self) -> Reply:
        if self.record.answer is None:
            raise SampleError(self.record.error)
        return Reply(self.record.answer)


@dataclass(frozen=True)
class Unit(ABC):
    """Jobs that share their images. Each job gives exactly one Result."""

    jobs: list[Any]

    @abstractmethod
    def start(self, stage: Stage, model: Any) -> Iterable[Steps[Result]]:
        """Do the shared work, on another thread than the model's. Gives what runs each job."""

    def tasks(self, stage: Stage, model: Any) -> dict[str, Steps[Result]]:
        try:
            started: list[Steps[Result] | str] = [*self.start(stage, model)]
        except FAILURES as error:
            started = [explain(error)] * len(self.jobs)
        return {j.key: _guarded(j.key, task) for j, task in zip(self.jobs, started, strict=True)}

    @property
    def name(self) -> str:
        return "a rewrite or a verdict"

    def memory(self, model: Any) -> int:
        """About how many bytes each job holds while it is under way."""
        return 0

    def portable(self) -> Self:
        """The same unit with its images inside, for a worker that has no access to the files."""
        return self

    def failed(self, error: str) -> list[Result]:
        return [Result(job.key, Record("error", error), {}) for job in self.jobs]


def _guarded(key: str, task: Steps[Result] | str) -> Steps[Result]:
    try:
        if isinstance(task, str):
            raise SampleError(task)
        return (yield from task)
    except EyechartError:
        raise
    except FAILURES as error:
        return Result(key, Record("error", explain(error)), {})


class TextUnit(Unit):
    def start(self, stage: Stage, model: Any) -> Iterable[Steps[Result]]:
        def ask(job: TextJob) -> Steps[Result]:
            return Result(job.key, Record(answer=(yield job.request).text), {})

        return map(ask, self.jobs)


@dataclass(frozen=True)
class ImageUnit(Unit):
    jobs: list[Job]
    perturbation: Perturbation
    data: str = ""
    is_example: bool = False
    max_pixels: int | None = None

    @property
    def name(self) -> str:
        return f"the sample {self.jobs[0].drawn.sample.id} under {self.perturbation.spec}"

    def memory(self, model: Any) -> int:
        job = self.jobs[0]
        size = sum(3 * math.prod(shrunk_size(size, self.max_pixels)) for size in job.drawn.sizes)
        if self.perturbation.needs and (not job.crafted or self.perturbation.on == "both"):
            is_here = set(self.perturbation.needs) != {"answers"} and model.device == "cpu"
            return size * (_BYTES_PER_VALUE_UNDER_ATTACK if is_here else 4)
        # The jobs share the clean and the perturbed image, and a strategy may filter its own.
        return 2 * size // len(self.jobs) + size * any(one.chain.links for one in self.jobs)

    def portable(self) -> Self:
        @lru_cache(None)
        def carried(image: ImageSource) -> ImageSource:
            return ImageBytes(image.name, image.read())

        def inside(job: Job) -> Job:
            sample = job.drawn.sample.with_images(map(carried, job.drawn.sample.images))
            drawn = replace(job.drawn, sample=sample)
            return replace(job, drawn=drawn, files=tuple(map(carried, job.files)))

        return replace(self, jobs=[*map(inside, self.jobs)])

    def _clean(self, model: Any, jobs: Iterable[Job]) -> list[Sample[Pixels]]:
        """Each job's sample, on the perturbation's canvas."""
        first = self.jobs[0].drawn
        images = decoded(first.sample.images, first.image_keys, self.max_pixels)
        samples = [job.drawn.sample.with_images(images) for job in jobs]
        if self.perturbation.canvas == "model":
            images = [model.canvas(image) for image in images]
            return [replace(sample.with_images(images), boxes=()) for sample in samples]
        x, y = (new / old for new, old in zip(images[0].shape[1::-1], first.sizes[0], strict=True))
        if x == y == 1:
            return samples
        return [replace(s, boxes=tuple(box.scaled(x, y) for box in s.boxes)) for s in samples]

    def _context(self, stage: Stage, model: Any, job: Job, record: Record) -> Context:
        settings = stage.settings
        supplied = None
        if job.files and not job.crafted:
            supplied = shrunk(to_pixels(job.files[0].read()), self.max_pixels)
        encoder = self.perturbation.encoder
        context = Context(settings.seed, settings.severity, model, encoder=encoder)
        return replace(context, supplied=supplied, record=record)

    def _victim(self, stage: Stage, model: Any, job: Job, clean: Sample[Pixels]) -> Victim:
        def from_clean(crop: View) -> Steps[View]:
            yield from ()
            return View(Picture(clean.image), crop.edits)

        info = stage.model.info
        return Victim(
            clean,
            job.chain,
            info,
            key_of(stage.settings.seed, job.drawn.prompt_key),
            may_stop=job.may_stop,
            rewrites={} if job.rewrite is None else {clean.question: job.rewrite},
            resized_size=model.resized_size if info.offers("canvas") else None,
            recrop=from_clean if self.perturbation.on == "overview" else None,
        )


class CraftUnit(ImageUnit):
    """Makes the images of a perturbation that needs a model."""

    def start(self, stage: Stage, model: Any) -> Iterable[Steps[Result]]:
        return map(partial(self._craft, stage, model), self.jobs, self._clean(model, self.jobs))

    def _craft(self, stage: Stage, model: Any, job: Job, clean: Sample[Pixels]) -> Steps[Result]:
        record, files = Record(), dict[str, bytes]()
        context = self._context(stage, model, job, record)
        if self.perturbation.scope == "strategy":
            victim = self._victim(stage, model, job, clean)
            scorer = stage.scorers[self.data]
            victim = replace(victim, scorer=scorer, grade=partial(_grade, scorer), record=record)
            context = replace(context, victim=victim)
        elif self.perturbation.scope == "image":
            clean = images_alone(clean.images)
        made = yield from self.perturbation.run(clean, context)
        record.changes = made.changes_from(clean)
        _save_images(made, record, files)
        return Result(job.key, record, files)


class AnswerUnit(ImageUnit):
    """Its jobs are all shown the same pixels."""

    def start(self, stage: Stage, model: Any) -> Iterator[Steps[Result]]:
        by_sample = {job.drawn.key: job for job in self.jobs}  # Strategies share their sample.
        job, cleans = self.jobs[0], self._clean(model, by_sample.values())
        record, files = replace(job.crafted or Record()), dict[str, bytes]()
        samples = self._perturbed(cleans, self._context(stage, model, job, record))
        clean, shown = cleans[0], samples[0]
        record.height, record.width = shown.image.shape[:2]
        if job.files or self.perturbation.threat:
            self._note_change(record, clean.images, shown.images)
        if not self.perturbation.links[-1].needs and (stage.settings.save_images or job.files):
            _save_images(shown, record, files)
        if self.is_example:
            record.thumbnail = _kept(files, thumbnails.thumbnail(shown.image), ".jpg")
            if self.perturbation.kind != "clean" and clean.image.shape == shown.image.shape:
                change = thumbnails.difference(clean.image, shown.image)
                record.difference = _kept(files, change, ".jpg")
        encoder = self.perturbation.encoder
        others = map(Picture, clean.images) if encoder else [None] * len(shown.images)
        pairs = zip(shown.images, others, strict=True)
        pictures = [Picture(pixels, None, encoder, other) for pixels, other in pairs]
        asked = {
            key: (clean, sample.with_images(pictures), sample.changes_from(job.drawn.sample))
            for (key, job), clean, sample in zip(by_sample.items(), cleans, samples, strict=True)
        }
        for job in self.jobs:
            clean, pictured, record.changes = asked[job.drawn.key]
            result = Result(job.key, replace(record), dict(files))
            yield self._answer(stage, model, job, clean, pictured, result)

    def _perturbed(self, samples: list[Sample[Pixels]], context: Context) -> list[Sample[Pixels]]:
        job, (_, links) = self.jobs[0], self.perturbation.split()
        if crafted := job.crafted:
            images = [to_pixels(file.read()) for file in job.files]
            samples = [one.with_images(images).with_changes(crafted.changes) for one in samples]
        made = samples[0]
        if is_shared := all(link.scope == "image" for link in links):
            boxes = tuple(box for sample in samples for box in sample.boxes)
            made = replace(images_alone(made.images), boxes=boxes)
        for link in links:
            made = link.run_alone(made, context)
        if not is_shared:
            return [made] * len(samples)
        moved = iter(made.boxes)
        return [
            replace(one.with_images(made.images), boxes=tuple(islice(moved, len(one.boxes))))
            for one in samples
        ]

    def _answer(
        self,
        stage: Stage,
        model: Any,
        job: Job,
        clean: Sample[Pixels],
        shown: Sample[Picture],
        result: Result,
    ) -> Steps[Result]:
        record, victim = result.record, self._victim(stage, model, job, clean)

        def perturb_again(crop: View) -> Steps[View]:
            context = self._context(stage, model, job, Record())
            made = yield from self.perturbation.run(images_alone([crop.pixels]), context)
            if self.perturbation.threat or self.perturbation.needs:
                before = View(Picture(clean.image), crop.edits).pixels
                self._note_change(record, [before], made.images)
            if self.perturbation.needs:
                record.steps = (record.steps or 0) + (context.record.steps or 0)
                number = sum(job.key in path for path in result.files)
                result.files[image_path(job.key, f"-crop{number}.png")] = to_png(made.image)
            return crop.filter(lambda _: made.image)

        if self.perturbation.on == "both":
            victim = replace(victim, recrop=perturb_again)
        transcript = yield from victim.transcript(shown)
        _note_transcript(record, transcript)
        if stage.settings.attention and transcript.final:
            maps = yield Attend(transcript.final)
            record.entropy, record.entropy_normalised = attention.entropy(maps)
            if self.is_example:
                record.attention = attention.stored_maps(maps, transcript.final.images)
        return result

    def _note_change(self, record: Record, clean: Sequence[Pixels], seen: Sequence[Pixels]) -> None:
        """The record keeps the largest over all that the model is shown."""
        if have_one_size(clean, seen):
            record.linf = max(record.linf or 0, Linf(0).distance(clean, seen))
            record.l2 = max(record.l2 or 0.0, L2(0).distance(clean, seen))
            if (threat := self.perturbation.threat) and len(self.perturbation.links) == 1:
                record.distance = max(record.distance or 0, threat.distance(clean, seen))


def _grade(scorer: Scorer, sample: Sample[Any], reply: Reply) -> Grade:
    return grade(scorer, [sample], [reply])[0]


def images_alone(images: Sequence[Pixels]) -> Sample[Pixels]:
    return Sample("", images[0], "").with_images(images)


@lru_cache(2)
def decoded(
    images: tuple[ImageSource, ...], keys: tuple[str, ...], max_pixels: int | None
) -> list[Pixels]:
    found = []
    for image, key in zip(images, keys, strict=True):
        encoded = image.read()
        if digest(encoded) != key:
            raise SampleError(f"{image.name} changed while the study was running.")
        found.append(shrunk(to_pixels(encoded, image.name), max_pixels))
        found[-1].flags.writeable = False
    return found


def image_path(key: str, suffix: str = ".png") -> str:
    """Files are named by key, so no id or name from a user ever becomes a path."""
    return f"images/{key[:2]}/{key}{suffix}"


def _kept(files: dict[str, bytes], content: bytes, suffix: str) -> str:
    """By content, since other hardware can craft other pixels."""
    files[path := image_path(digest(content), suffix)] = content
    return path


def _save_images(sample: Sample[Pixels], record: Record, files: dict[str, bytes]) -> None:
    record.image, *more = (_kept(files, to_png(image), ".png") for image in sample.images)
    record.more_images = more or None


def _note_transcript(record: Record, transcript: Transcript) -> None:
    query = transcript.query
    record.prompt = transcript.final.text if transcript.final else query.prompt
    record.answer, record.finish = transcript.answer, transcript.reply.finish
    record.input_tokens = _total(reply.input_tokens for reply in transcript.replies)
    record.output_tokens = _total(reply.output_tokens for reply in transcript.replies)
    if query.boxes:
        record.boxes = [[round(float(edge), 1) for edge in box] for box in query.boxes]
        record.box_unread = query.box_unread
        if query.true_boxes:
            best = max(query.boxes[0].iou(box) for box in query.true_boxes)
            record.iou = 0.0 if query.box_unread else float(best)


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
