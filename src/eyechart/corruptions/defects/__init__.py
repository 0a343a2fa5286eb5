"""The damage that real images have: from cameras, paper, screens and apps."""

from eyechart.corruptions.defects.base import Defect
from eyechart.corruptions.defects.copies import ChatApp, Photocopy, Screen
from eyechart.corruptions.defects.covers import Glare, Occlusion
from eyechart.corruptions.defects.crumple import Crumple
from eyechart.corruptions.defects.geometry import CutOff, Downscale, Perspective, Rotate
from eyechart.corruptions.defects.light import LowLight, Shadow

DEFECTS: tuple[type[Defect], ...] = (
    Rotate,
    Perspective,
    Downscale,
    CutOff,
    Shadow,
    Glare,
    LowLight,
    Occlusion,
    Crumple,
    Photocopy,
    Screen,
    ChatApp,
)
