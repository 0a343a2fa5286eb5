"""Ways of asking: prompts, rewrites, image defences and Visual CoT."""

from eyechart.strategies.filters import BitDepth, Blur, Jpeg
from eyechart.strategies.forced_choice import ForcedChoice
from eyechart.strategies.prompts import Prompt
from eyechart.strategies.rewrites import Rewrite
from eyechart.strategies.visual_cot import GroundedCot, VisualCot

BUILTIN = (VisualCot, GroundedCot, ForcedChoice, Prompt, Rewrite, Jpeg, Blur, BitDepth)
