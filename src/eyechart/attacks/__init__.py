"""Attacks. One with gradients is an objective and a step rule on the loop in `ascent`."""

from eyechart.attacks.answer import Apgd, Auto, Fgsm, Pgd
from eyechart.attacks.ascent import Ascent as Ascent
from eyechart.attacks.encoder import EncoderBim, EncoderCw, EncoderFgsm, EncoderPgd
from eyechart.attacks.folder import SuppliedImages
from eyechart.attacks.objectives import CrossEntropy as CrossEntropy
from eyechart.attacks.printed.search import Inject, Typographic
from eyechart.attacks.rules import Steepest as Steepest

BUILTIN = (
    Auto,
    Fgsm,
    Pgd,
    Apgd,
    EncoderFgsm,
    EncoderBim,
    EncoderPgd,
    EncoderCw,
    SuppliedImages,
    Typographic,
    Inject,
)
