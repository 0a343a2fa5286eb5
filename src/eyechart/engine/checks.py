"""Finds what cannot work in a study, before any inference."""

from collections.abc import Sequence
from itertools import product

from eyechart.core.errors import InputError, unknown_name
from eyechart.core.limits import MAX_RECORDS
from eyechart.core.metrics import JudgedMetric
from eyechart.core.models import Capability, ModelSpec
from eyechart.core.perturbations import Perturbation
from eyechart.core.strategies import Chain
from eyechart.engine.drawing import DrawnData, draw
from eyechart.study.study import Study

_TRANSFER = (
    "Load local weights, choose a corruption, or make the images on a local model with "
    "source=MODEL."
)
_ADVICE: dict[Capability, str] = {
    "images": "It reads only text: name a vision-language model.",
    "gradients": _TRANSFER,
    "embeddings": _TRANSFER,
    "attention": "Load local weights, or leave out --attention.",
    "canvas": "Its input size is unknown: leave out canvas=model.",
}


def read_inputs(study: Study) -> list[DrawnData]:
    """Raises InputError for all that can be found wrong without loading a model."""
    data = [draw(source, study) for source in study.data]
    names = [one.name for one in data]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two data sets are both called '{twice[0]}'. Add name=… to one.")
    if study.cells_per_data_set * sum(len(one.drawn) for one in data) > MAX_RECORDS:
        raise InputError(f"The study is past the limit of {MAX_RECORDS:,} records. Split it.")
    check_grid(study.models, study.perturbations, study.strategies, data, study.settings.attention)
    links = [link for chain in study.strategies for link in chain.links]
    for component in [*study.models, *study.perturbations, *links, *(one.metric for one in data)]:
        component.identity()  # Finds each model and detector that it names.
    return data


def check_grid(
    models: Sequence[ModelSpec],
    perturbations: Sequence[Perturbation],
    strategies: Sequence[Chain],
    data: Sequence[DrawnData],
    attention: bool = False,
) -> None:
    for perturbation in perturbations:
        _check_placement(perturbation, models, strategies)
        for one in data:
            perturbation.check(one.samples)
    for model in [*models, *filter(None, (p.source for p in perturbations))]:
        for capability, purpose in needs_of(model, models, perturbations, attention).items():
            if not model.info.offers(capability):
                raise lacking(model, capability, purpose)
    # An adaptive attack runs the strategies on its source model too.
    adaptive = (p for p in perturbations if p.scope == "strategy" and p.against == "adaptive")
    running = [*models, *filter(None, (attack.source for attack in adaptive))]
    for model, chain, one in product(running, strategies, data):
        for link in chain.links:
            link.check(model.info, one.samples)


def needs_of(
    model: ModelSpec,
    tested: Sequence[ModelSpec],
    perturbations: Sequence[Perturbation],
    attention: bool = False,
) -> dict[Capability, str]:
    """Each capability that a study needs of one of its models, and what for."""
    needed: dict[Capability, str] = {"images": "A study"}
    is_tested = any(one.label == model.label for one in tested)
    if is_tested and attention:
        needed["attention"] = "Recording attention"
    for perturbation in perturbations:
        if is_tested and perturbation.canvas == "model":
            needed["canvas"] = "canvas=model"
        if perturbation.source.label == model.label if perturbation.source else is_tested:
            needed |= {need: link.keyword for link in perturbation.links for need in link.needs}
    return needed


def lacking(model: ModelSpec, capability: Capability, purpose: str, why: str = "") -> InputError:
    return InputError(
        f"{purpose} needs {capability}, which the model {model.label} does not offer"
        f"{f' ({why})' if why else ''}. {_ADVICE[capability]}"
    )


def models_used(study: Study, data: Sequence[DrawnData]) -> list[ModelSpec]:
    """The models under test, attack sources, rewriters and judges."""
    sources = [p.source for p in study.perturbations if p.source]
    rewriters = [chain.rewriter.llm for chain in study.strategies if chain.rewriter]
    judges = [drawn.metric.model for drawn in data if isinstance(drawn.metric, JudgedMetric)]
    return [*study.models, *sources, *rewriters, *judges]


def _check_placement(
    perturbation: Perturbation, models: Sequence[ModelSpec], strategies: Sequence[Chain]
) -> None:
    spec = perturbation.spec
    cropping = [chain.spec for chain in strategies if chain.crops]
    if perturbation.canvas == "model" and cropping:
        raise InputError(
            f"{cropping[0]} crops from the full image, but canvas=model shrinks the image first. "
            "Leave out canvas=model, or run this strategy in a study of its own."
        )
    is_supplied = perturbation.kind == "attack" and not perturbation.needs
    if perturbation.on == "both" and (perturbation.scope != "image" or is_supplied):
        raise InputError(
            f"{spec}: on=both is for corruptions and encoder attacks. An answer attack already "
            "reaches the crops through the one image that it makes; leave out on=both."
        )
    if perturbation.source and perturbation.canvas == "model":
        raise InputError(
            f"{spec}: two models have two canvases, so a transferred image keeps its own "
            "size. Leave out canvas=model."
        )
    if perturbation.on == "both" and (perturbation.source or perturbation.encoder):
        raise InputError(f"{spec}: on=both cannot be joined with source= or encoder=.")
    for model in [*models, *filter(None, [perturbation.source])]:
        if perturbation.encoder and perturbation.encoder not in model.info.encoders:
            raise InputError(
                f"{spec} needs a model with several vision encoders. For {model.label}: "
                + unknown_name("encoder", perturbation.encoder, model.info.encoders)
            )
