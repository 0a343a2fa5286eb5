"""A model with one strategy: what answers a sample, and what an attack aims at."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from eyechart.core.calls import Reply, Request, Steps
from eyechart.core.errors import SampleError
from eyechart.core.images import Pixels
from eyechart.core.metrics import Grade, Scorer
from eyechart.core.models import ModelInfo
from eyechart.core.records import Record
from eyechart.core.samples import Sample
from eyechart.core.strategies import Chain, Query
from eyechart.core.views import Picture, View

Shown: TypeAlias = Sample[Pixels | Picture]


@dataclass
class Transcript:
    query: Query
    answer: str = ""
    final: Request | None = None
    replies: list[Reply] = field(default_factory=list)

    @property
    def reply(self) -> Reply:
        """The answer, with why the reply that it came from ended."""
        given = (reply for reply in reversed(self.replies) if reply.text == self.answer)
        return next(given, Reply(self.answer))


@dataclass(frozen=True)
class Victim:
    sample: Sample[Any]
    """As the attack got it."""
    chain: Chain
    model: ModelInfo
    seed_key: str = ""
    scorer: Scorer = None  # type: ignore[assignment]
    """Set for an attack."""
    grade: Callable[[Sample[Any], Reply], Grade] = None  # type: ignore[assignment]
    """Set for an attack: a reply's score, outcome and hit, as its record would have them."""
    may_stop: bool = False
    """False if the image is for another model or strategy: then the whole budget is spent."""
    rewrites: dict[str, str] = field(default_factory=dict)
    resized_size: Callable[[int, int], tuple[int, int]] | None = None
    recrop: Callable[[View], Steps[View]] | None = None
    """What becomes of a crop before the model sees it, for `on=both` and `on=overview`."""
    record: Record = field(default_factory=Record)
    """Counts the queries."""

    def score(self, answer: str) -> float:
        return self.scorer.score([self.sample], [answer])[0]

    def answer(self, sample: Shown) -> Steps[str]:
        """Run the strategy to its end: the real, decoded answer."""
        return (yield from self.reply(sample)).text

    def reply(self, sample: Shown) -> Steps[Reply]:
        transcript = yield from self.transcript(sample)
        self.record.queries = (self.record.queries or 0) + len(transcript.replies)
        return transcript.reply

    def final_request(self, sample: Shown) -> Steps[Request]:
        """Run the strategy up to its answering request, locating anew if it crops."""
        request = (yield from self.transcript(sample, stop_at_final=True)).final
        if request is None:
            raise SampleError(
                f"{self.chain.spec} never yields query.request(), so an adaptive attack "
                "has nothing to aim at. Attack it with against=direct."
            )
        return request

    def transcript(self, sample: Shown, stop_at_final: bool = False) -> Steps[Transcript]:
        transcript = Transcript(self._query(sample))
        steps = self.chain.run(transcript.query)
        result: Any = None
        while True:
            try:
                call = steps.send(result)
            except StopIteration as stop:
                transcript.query, transcript.answer = stop.value
                return transcript
            if isinstance(call, Request):
                call = yield from self._recropped(call)
                if call.final:
                    transcript.final = call
                    if stop_at_final:
                        return transcript
            result = yield call
            if isinstance(result, Reply):
                transcript.replies.append(result)

    def _query(self, sample: Shown) -> Query:
        if self.rewrites and sample.question not in self.rewrites:
            raise SampleError(f"{self.chain.spec} rewrites clean questions, and this one changed.")
        first, *more = (View(i if isinstance(i, Picture) else Picture(i)) for i in sample.images)
        return Query(
            image=first,
            question=self.rewrites.get(sample.question, sample.question),
            instruction=sample.instruction,
            max_new_tokens=sample.max_new_tokens,
            model=self.model,
            seed_key=self.seed_key,
            true_boxes=tuple(box for box in sample.boxes if box.area),
            resized_size=self.resized_size,
            more_images=tuple(more),
            marks_images=sample.marks_images,
            system=sample.system,
            options=sample.options,
        )

    def _recropped(self, request: Request) -> Steps[Request]:
        if self.recrop is None:
            return request
        turns = []
        for turn in request.turns:
            images = []
            for view in turn.images:
                images.append((yield from self.recrop(view)) if view.is_crop else view)
            turns.append(replace(turn, images=tuple(images)))
        return replace(request, turns=tuple(turns))
