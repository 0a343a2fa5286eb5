"""ImageNet-C's 19 corruptions at any image size, the defects of real pictures, and controls."""

from eyechart.corruptions.base import Corruption
from eyechart.corruptions.blur import DefocusBlur, GaussianBlur, GlassBlur, MotionBlur, ZoomBlur
from eyechart.corruptions.colour import Brightness, Contrast, Saturate
from eyechart.corruptions.controls import Blank, L2Noise, Repeat, UniformNoise
from eyechart.corruptions.defects import DEFECTS
from eyechart.corruptions.digital import JpegCompression, Pixelate
from eyechart.corruptions.elastic import ElasticTransform
from eyechart.corruptions.noise import GaussianNoise, ImpulseNoise, ShotNoise, SpeckleNoise
from eyechart.corruptions.questions import ShuffleOptions, Typos
from eyechart.corruptions.weather import Fog, Frost, Snow, Spatter

_IMAGENET_C: tuple[type[Corruption], ...] = (
    GaussianNoise,
    ShotNoise,
    ImpulseNoise,
    DefocusBlur,
    GlassBlur,
    MotionBlur,
    ZoomBlur,
    Snow,
    Frost,
    Fog,
    Brightness,
    Contrast,
    ElasticTransform,
    Pixelate,
    JpegCompression,
    SpeckleNoise,
    GaussianBlur,
    Spatter,
    Saturate,
)

BUILTIN = (*_IMAGENET_C, *DEFECTS, Typos, ShuffleOptions, Blank, Repeat, L2Noise, UniformNoise)
GROUPS: dict[str, tuple[str, ...]] = {
    "common8": (  # Paper A's.
        *("gaussian_noise", "shot_noise", "impulse_noise", "defocus_blur", "zoom_blur"),
        *("pixelate", "elastic_transform", "contrast"),
    ),
    "imagenet_c": tuple(one.keyword for one in _IMAGENET_C),
    **{
        group: tuple(one.keyword for one in _IMAGENET_C if one.group == group)
        for group in ("noise", "blur", "weather", "digital")
    },
    "defects": tuple(one.keyword for one in DEFECTS),
    "phone": (
        *("rotate", "perspective", "cut_off", "shadow", "glare", "low_light", "occlusion"),
        *("motion_blur", "defocus_blur", "crumple", "screen", "chat_app"),
        "perspective+shadow+chat_app",
        "crumple+perspective+glare",
        "low_light+chat_app",
        "screen+perspective+chat_app",
    ),
    "scanner": (
        *("rotate", "downscale", "cut_off", "crumple", "photocopy", "jpeg_compression"),
        "rotate:degrees=2+photocopy",
        "crumple+photocopy",
        "downscale+jpeg_compression",
    ),
}
"""In a mixture, the links without a value of their own take the group's severity."""
