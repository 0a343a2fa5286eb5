"""Every record of a study, named by a key, and work units for those that are still to do.

A key hashes all that decides a result and nothing else, so equal work is done once: an attack
made against `direct` serves every strategy, and `on=both` is free where nothing is cropped.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeAlias

from eyechart.core.errors import SampleError
from eyechart.core.images import ImageFile
from eyechart.core.keys import digest, key_of
from eyechart.core.metrics import SelfReferencedMetric
from eyechart.core.models import ModelSpec
from eyechart.core.perturbations import Perturbation
from eyechart.core.records import Record
from eyechart.core.samples import DrawnSample
from eyechart.core.strategies import Chain
from eyechart.engine.clean_replies import BLANK, CLEAN, grid_of
from eyechart.engine.drawing import DrawnData
from eyechart.engine.units import AnswerUnit, CraftUnit, Job, RunSettings
from eyechart.store.grid import RecordGrid
from eyechart.store.writer import Store
from eyechart.study.study import Study, condition_of

_log = logging.getLogger(__name__)

EXAMPLE_IMAGES = 6
_RECORDS_PER_PAGE = 2000
_KEY_VERSION = 1

Rewrite: TypeAlias = Callable[[Chain, str], str | None]
"""Gives a strategy's wording of a question, if it has one. Raises SampleError if that failed."""


@dataclass(frozen=True, eq=False)
class PlannedCell:
    model: ModelSpec
    data: DrawnData
    perturbation: Perturbation
    chain: Chain
    settings: RunSettings
    referenced: dict[str, DrawnSample] = field(default_factory=dict)
    """Without labels: by id, the samples with the model's clean reply as their reference."""

    @cached_property
    def aims_at_clean_reply(self) -> bool:
        return self.attacked is not None and isinstance(self.data.metric, SelfReferencedMetric)

    def aimed(self, drawn: DrawnSample) -> DrawnSample:
        """The sample as an attack knows it. Until there is a clean reply, it has no reference."""
        if not self.aims_at_clean_reply:
            return drawn
        if referenced := self.referenced.get(drawn.sample.id):
            return referenced
        sample = replace(drawn.sample, answers=())
        return replace(drawn, sample=sample, key=key_of(drawn.key, self.model.label))

    @cached_property
    def crafted(self) -> Perturbation | None:
        """The part of the perturbation that needs a model."""
        return self.perturbation.split()[0]

    @property
    def crafter(self) -> ModelSpec:
        return self.perturbation.source or self.model

    @cached_property
    def attacked(self) -> Chain | None:
        if self.perturbation.scope != "strategy":
            return None
        return self.chain if self.perturbation.against == "adaptive" else Chain()

    @cached_property
    def may_stop(self) -> bool:
        """Only against its own target: an image that barely breaks one target transfers badly."""
        is_last = self.perturbation.links[-1].knows_metric and self.data.rule is self.data.metric
        own_model = self.crafter.identity() == self.model.identity()
        return is_last and own_model and self.attacked == self.chain

    @cached_property
    def _craft_key(self) -> str | None:
        if (crafted := self.crafted) is None:
            return None
        chain, data = self.attacked, self.data
        return key_of(
            _KEY_VERSION,
            self.settings.seed,
            self.settings.of_model(self.crafter),
            crafted.identity("on", "against", "source"),
            chain and (self.settings.of_chain(chain), self._landing(chain)),
            (data.rule.identity(), data.scorer.key, self.may_stop)
            if crafted.knows_metric
            else None,
        )

    @cached_property
    def key(self) -> str:
        return key_of(
            _KEY_VERSION,
            self.settings.seed,
            self.settings.of_model(self.model),
            (self._craft_key or "")
            + "".join(p.identity("on") for p in self.perturbation.split()[1]),
            self.settings.of_chain(self.chain),
            self._landing(self.chain),
            self.settings.attention,
            self.settings.save_images,
        )

    def _landing(self, chain: Chain) -> str:
        return self.perturbation.on if chain.links else "input"

    def supplied(self, drawn: DrawnSample) -> tuple[tuple[ImageFile, ...], str]:
        """The file that the perturbation reads for this sample, if any, and its key."""
        supplied = self.data.supplied.get(id(self.perturbation))
        return supplied[drawn.sample.id] if supplied else ((), "")

    @cached_property
    def max_pixels(self) -> int | None:
        return self.settings.max_pixels(self.model)

    def _given(self, drawn: DrawnSample, key: str) -> str:
        """The sample's key, with that of all else that it is shown with."""
        limit = self.max_pixels
        is_shrunk = limit and any(width * height > limit for width, height in drawn.sizes)
        return key + self.supplied(drawn)[1] + (f" in {limit} pixels" if is_shrunk else "")

    def craft_key(self, drawn: DrawnSample) -> str | None:
        if self._craft_key is None or self.crafted is None:
            return None
        given = drawn.image_key if self.crafted.scope == "image" else self.aimed(drawn).key
        return digest((self._craft_key + self._given(drawn, given)).encode())

    @cached_property
    def _uses_labels(self) -> bool:
        """Mended references leave plain answers valid; boxes and attacks depend on the labels."""
        return self.perturbation.scope != "image" or bool(self.chain.links)

    def answer_key(self, drawn: DrawnSample) -> str:
        given = self.aimed(drawn).key if self._uses_labels else drawn.prompt_key
        return digest((self.key + self._given(drawn, given)).encode())


class Slot(NamedTuple):
    """One record of the study."""

    cell: PlannedCell
    drawn: DrawnSample
    key: str

    def job(self, rewrite: Rewrite) -> Job:
        cell, drawn, key = self
        question = rewrite(cell.chain, drawn.sample.question)
        return Job(key, drawn, cell.chain, question, files=cell.supplied(drawn)[0])


@dataclass
class Block:
    """One model on one data set."""

    store: Store
    model: ModelSpec
    data: DrawnData
    data_id: int
    sample_ids: dict[str, int]
    cell_ids: dict[PlannedCell, int] = field(default_factory=dict)
    reused: int = 0
    answers: int = 0
    """How many are still to do, as counted by `count_work`."""
    crafts: Counter[str] = field(default_factory=Counter)
    """Attack images, by the label of the model that they are made on."""
    gradient_steps: int = 0
    """At most: `auto` stops early. Crops that `on=both` attacks again count once a record."""
    attack_queries: int = 0
    """At most: a search stops at its first success."""

    def pages(self) -> Iterator[list[Slot]]:
        """All its records, by image and then by perturbation. No image spans two pages."""
        page: list[Slot] = []
        for samples in self.data.by_image:
            page += [Slot(c, one, c.answer_key(one)) for c in self.cell_ids for one in samples]
            if len(page) >= _RECORDS_PER_PAGE:
                yield page
                page = []
        yield page

    def link(self) -> None:
        """Tell the store each record's key. An attack's may hold the clean reply."""
        self._read_clean_replies()
        for page in self.pages():
            ids = ((self.cell_ids[c], self.sample_ids[one.sample.id], key) for c, one, key in page)
            self.store.grid.link(ids)

    def _read_clean_replies(self) -> None:
        metric = self.data.metric
        aiming = next((cell for cell in self.cell_ids if cell.aims_at_clean_reply), None)
        if aiming is None or not isinstance(metric, SelfReferencedMetric):
            return
        cells = [self.cell_ids[self.direct(spec)] for spec in (CLEAN, BLANK)]
        self.part(self.direct(CLEAN), self.direct(BLANK)).link()
        replies = self.store.scores(self.data_id).replies(cells, self.sample_ids.values())
        for drawn in self.data.drawn:
            clean, blank = (replies.get((c, self.sample_ids[drawn.sample.id])) for c in cells)
            if clean and blank:
                sample = metric.referenced(drawn.sample, clean, blank)[0]
                key = key_of(drawn.key, clean.text, blank.text)
                aiming.referenced[sample.id] = replace(drawn, sample=sample, key=key)

    def direct(self, spec: str) -> PlannedCell:
        return next(c for c in self.cell_ids if c.perturbation.spec == spec and not c.chain.links)

    def part(self, *cells: PlannedCell) -> "Block":
        """Only these cells, with nothing counted yet."""
        ids = {cell: self.cell_ids[cell] for cell in cells}
        return Block(self.store, self.model, self.data, self.data_id, self.sample_ids, ids)

    def pending(self, counting: bool = False) -> Iterator[list[Slot]]:
        """Pages of the records that lack an answer, each key once."""
        for page in self.pages():
            done = self.store.outputs.answered(slot.key for slot in page)
            self.reused += len(done) * counting
            first: dict[str, Slot] = {}
            yield [s for s in page if s.key not in done and first.setdefault(s.key, s) is s]

    def count_work(self, counted: set[str]) -> None:
        """`counted` has the attack images of other blocks: one can serve several models."""
        for page in self.pending(counting=True):
            self.answers += len(page)
            for key, (cell, drawn, _) in self._missing_crafts(page).items():
                if key not in counted:
                    self.crafts[cell.crafter.label] += 1
                    self.gradient_steps += cell.perturbation.max_steps
                    self.attack_queries += cell.perturbation.max_queries(cell.aimed(drawn).sample)
                counted.add(key)
            again = (c for c, _, _ in page if c.perturbation.on == "both" and c.chain.crops)
            self.gradient_steps += sum(cell.perturbation.max_steps for cell in again)

    def craft_units(self, crafter: ModelSpec, rewrite: Rewrite) -> Iterator[CraftUnit]:
        for page in self.pending():
            own = [slot for slot in page if slot.cell.crafter.label == crafter.label]
            units: dict[Hashable, CraftUnit] = {}
            for key, (cell, drawn, _) in self._missing_crafts(own).items():
                chain, files = cell.attacked or Chain(), cell.supplied(drawn)[0]
                drawn = cell.aimed(drawn)
                try:
                    question = rewrite(chain, drawn.sample.question)
                    if cell.aims_at_clean_reply and not drawn.sample.answers:
                        raise SampleError("No attack: the clean or the blank image has no reply.")
                except SampleError as error:
                    self.store.outputs.add("crafts", key, Record("error", str(error)))
                    continue
                assert cell.crafted is not None
                unit = CraftUnit([], cell.crafted, self.data.name, max_pixels=cell.max_pixels)
                unit = units.setdefault((drawn.image_key, id(cell.perturbation)), unit)
                unit.jobs.append(Job(key, drawn, chain, question, cell.may_stop, None, files))
            yield from units.values()

    def answer_units(self, rewrite: Rewrite) -> Iterator[AnswerUnit]:
        examples = {samples[0].image_key for samples in self.data.by_image[:EXAMPLE_IMAGES]}
        for page in self.pending():
            crafts = self._crafts(page)
            jobs: dict[Hashable, list[Job]] = defaultdict(list)
            cells = {}
            for slot in page:
                cell, drawn, key = slot
                try:
                    job = slot.job(rewrite)
                    if crafted := crafts.get(cell.craft_key(drawn) or ""):
                        job = replace(job, crafted=crafted, files=self._files(crafted))
                        if not job.files:
                            raise SampleError(crafted.error)
                except SampleError as error:  # An earlier stage failed for this record.
                    self.store.outputs.add("answers", key, Record("error", str(error)))
                    continue
                given = drawn.image_key if cell.perturbation.scope == "image" else drawn.key
                shown = given, id(cell.perturbation), job.files, id(job.crafted)
                cells[shown] = cell
                jobs[shown].append(job)
            for shown, cell in cells.items():
                is_example = jobs[shown][0].drawn.image_key in examples
                yield AnswerUnit(jobs[shown], cell.perturbation, "", is_example, cell.max_pixels)

    def _crafts(self, page: list[Slot]) -> dict[str, Record]:
        keys = (cell.craft_key(drawn) for cell, drawn, _ in page)
        return self.store.outputs.get("crafts", filter(None, keys))

    def _files(self, crafted: Record) -> tuple[ImageFile, ...]:
        return tuple(ImageFile(str(self.store.folder / name)) for name in crafted.images)

    def _missing_crafts(self, page: list[Slot]) -> dict[str, Slot]:
        """The attack images that these records need and the run lacks, each with a record."""
        made = {key: self._files(record) for key, record in self._crafts(page).items()}
        saved = {key for key, files in made.items() if files and all(f.exists() for f in files)}
        missing: dict[str, Slot] = {}
        for slot in page:
            if (key := slot.cell.craft_key(slot.drawn)) and key not in saved:
                missing.setdefault(key, slot)
        return missing


def enter_study(
    store: Store, study: Study, data: Sequence[DrawnData], settings: RunSettings
) -> list[Block]:
    """Write the study's grid to the store, and count what is to do."""
    grid = store.grid
    grid.forget_unanswered()
    models = [
        (m, grid.component("model", m.label, settings.of_model(m)[0], _model_facts(m, settings)))
        for m in study.models
    ]
    grids = {one.name: _entered_grid(grid, grid_of(study, one.metric), settings) for one in data}
    data_ids = [grid.data(one.name, one.corpus) for one in data]
    entered = [
        (one, number, grid.samples(number, one.drawn, one.current_keys))
        for one, number in zip(data, data_ids, strict=True)
    ]
    blocks, counted = [], set[str]()
    for (model, model_id), (one, data_id, sample_ids) in product(models, entered):
        block = Block(store, model, one, data_id, sample_ids)
        referenced: dict[str, DrawnSample] = {}
        for (perturbation, perturbation_id), (chain, chain_id) in grids[one.name]:
            cell = PlannedCell(model, one, perturbation, chain, settings, referenced)
            block.cell_ids[cell] = grid.cell(
                (model_id, data_id, perturbation_id, chain_id),
                cell.key,
                cell.attacked and cell.attacked.spec,
                one.rule.spec if perturbation.knows_metric or cell.aims_at_clean_reply else None,
                any(link.is_control for link in chain.links),
            )
        block.link()
        block.count_work(counted)
        blocks.append(block)
    if grid.cells_set_aside:
        _log.warning(
            "%d cells were made with other settings (attention, save_images, or the metric that "
            "an attack knew), so their earlier records are set aside.",
            grid.cells_set_aside,
        )
    return blocks


def _entered_grid(
    grid: RecordGrid, pairs: Sequence[tuple[Perturbation, Chain]], settings: RunSettings
) -> list[tuple[tuple[Perturbation, int], tuple[Chain, int]]]:
    """Each perturbation and strategy with its id."""
    perturbations, chains = {p.spec: p for p, _ in pairs}, {c.spec: c for _, c in pairs}
    rows = {n: grid.component("perturbation", n, p.identity()) for n, p in perturbations.items()}
    for perturbation in perturbations.values():
        grid.condition(condition_of(perturbation))
    columns = {n: grid.component("strategy", n, settings.of_chain(c)) for n, c in chains.items()}
    return [((p, rows[p.spec]), (c, columns[c.spec])) for p, c in pairs]


def _model_facts(model: ModelSpec, settings: RunSettings) -> dict[str, object]:
    return {
        "spec": model.spec,
        "revision": model.info.revision,
        "fingerprint": model.info.fingerprint,
        "precision": settings.of_model(model)[1],
        "axes": {**model.info.axes, **model.axes},
    }
