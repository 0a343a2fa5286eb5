"""Visual chain of thought: locate, crop, answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from pydantic import Field

from eyechart.core.boxes import Box, BoxFrame
from eyechart.core.calls import Detect, Detection, Steps, Turn
from eyechart.core.errors import InputError
from eyechart.core.models import ModelInfo, NestedDetector
from eyechart.core.samples import Sample
from eyechart.core.strategies import Query, Strategy
from eyechart.strategies.frames import Frame
from eyechart.strategies.locators import Locator, crop_around, locate

_USE_BOTH = "Please answer the question based on the original image and local detail image."
_SAME_REGION_IOU = 0.7


class VisualCot(Strategy):
    """Locates the question's region, crops it, and answers from the image and the crop."""

    keyword = "visual_cot"
    main = "locator"
    main_is_bare = False
    crops = True

    locator: Locator | None = Field(
        None, description="By default `model` if the model writes boxes, and else `attention`."
    )
    frame: BoxFrame | None = Field(
        None, description="How the model writes boxes, in place of what its family declares."
    )

    @property
    def is_control(self) -> bool:
        return self.locator in ("oracle", "random")

    def check(self, model: ModelInfo, samples: Sequence[Sample]) -> None:
        locator, frame = self._locator(model), self.frame or model.box_frame
        declare = f"If it writes boxes, say how with frame= ({', '.join(get_args(BoxFrame))})."
        if locator == "model" and frame is None:
            raise InputError(
                f"{self.spec}: this model is not known to write boxes. {declare} "
                "Otherwise use locator=attention."
            )
        if locator == "attention" and "attention" not in model.capabilities:
            raise InputError(
                f"{self.spec}: the attention locator needs a model that shows its attention, and "
                f"this one does not. {declare} Otherwise load local weights, or use "
                "locator=oracle or locator=random."
            )
        if frame == "resized" and "canvas" not in model.capabilities:
            raise InputError(
                f"{self.spec}: frame=resized needs the size at which the model sees an image, "
                "which is unknown for this one. Load local weights, or use another frame."
            )
        if locator == "oracle" and not any(sample.boxes for sample in samples):
            raise InputError(
                f"{self.spec} needs true boxes, and this data has none. Add a `boxes` column of "
                "[x1, y1, x2, y2] in pixels, or use another locator."
            )

    def apply(self, query: Query) -> Steps[Query]:
        frame = self._frame(query)
        found = yield from locate(self._locator(query.model), query, frame)
        crop = query.image.crop(found.crop)
        history: tuple[Turn, ...] = ()
        if frame and frame.name != "loc":  # PaliGemma knows single turns only.
            # A box that is not the model's own is shown as if it were.
            history = (
                Turn("user", query.preamble + query.question, query.images, query.marks_images),
                Turn("assistant", frame.write(found.box) if found.reply is None else found.reply),
            )
        return replace(
            query,
            history=history,
            preamble=_USE_BOTH + query.preamble,
            crops=(crop,),
            boxes=(found.box,),
            box_unread=found.unread,
        )

    def _locator(self, model: ModelInfo) -> Locator:
        return self.locator or ("model" if self.frame or model.box_frame else "attention")

    def _frame(self, query: Query) -> Frame | None:
        name, size = self.frame or query.model.box_frame, query.image.size
        if name is None:
            return None
        resizes = name == "resized" and query.resized_size
        return Frame(name, size, resizes(*size) if resizes else size)


class GroundedCot(VisualCot):
    """Visual CoT with more crops: the regions that a detector finds for the question."""

    keyword = "grounded_cot"

    detector: NestedDetector = Field(
        "IDEA-Research/grounding-dino-tiny",
        validate_default=True,
        description="A Grounding DINO, OWL-ViT or OWLv2 checkpoint.",
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="By default 0.4 for Grounding DINO and 0.1 for OWL."
    )
    regions: int = Field(4, ge=1, le=16, description="The most regions that the detector adds.")

    def apply(self, query: Query) -> Steps[Query]:
        detections = yield Detect(self.detector, query.image, query.question, self.threshold)
        regions = self._distinct(detections, query.image.size)
        query = yield from super().apply(query)
        return replace(
            query,
            boxes=(*query.boxes, *regions),
            crops=(*query.crops, *map(query.image.crop, regions.values())),
        )

    def _distinct(self, detections: Sequence[Detection], size: tuple[int, int]) -> dict[Box, Box]:
        """The best boxes with their crops. Detectors repeat a region, which would fill the cap."""
        kept: dict[Box, Box] = {}
        for detection in detections:
            crop = crop_around(detection.box, size)
            if all(crop.iou(other) <= _SAME_REGION_IOU for other in kept.values()):
                kept[detection.box] = crop
            if len(kept) == self.regions:
                break
        return kept
