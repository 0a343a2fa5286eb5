import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eyechart
from eyechart.core.calls import Reply, without_thoughts
from eyechart.metrics import Judge
from eyechart.strategies.frames import Frame
from eyechart.strategies.rewrites import Rewrite

SHAPES = [
    "<think>{thought}</think>\n\n{said}",
    "{thought}\n</think>\n\n{said}",
    "<thinking>{thought}</thinking>{said}",
    "<think>{thought}</think><think>{thought}</think>{said}",
    "{said}\n<reasoning>{thought}</reasoning>",
    "<seed:think>{thought}</seed:think>{said}",
    "◁think▷{thought}◁/think▷{said}",
    "[THINK]{thought}[/THINK]{said}",
    "<|channel>thought\n{thought}<channel|>{said}",
    "<|channel|>analysis<|message|>{thought}<|end|><|start|>assistant<|channel|>final<|message|>"
    "{said}<|return|>",
    "analysis{thought}assistantfinal{said}",
    "{thought}\n[BEGIN FINAL RESPONSE]\n{said}\n[END FINAL RESPONSE]",
    "{said}",
]
PROSE = st.text(st.characters(exclude_characters="<[◁"), max_size=30)


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=20, derandomize=True, deadline=None)
@given(thought=PROSE, said=PROSE)
def test_thoughts_are_dropped_and_the_rest_is_kept(shape, thought, said):
    assert without_thoughts(shape.format(thought=thought, said=said)) == said.strip()


def test_a_model_that_never_stops_thinking_has_said_nothing():
    assert without_thoughts("<think>Red, or rather") == ""


def test_every_reader_of_replies_skips_thoughts():
    assert eyechart.score("exact", ["<think>Blue?</think> red"], ["red"]).value == 100
    judge = Judge.model_construct()
    assert judge.verdict(Reply("<think>Incorrect? No.</think>CORRECT")) == 100
    rewrite = Rewrite.model_construct()
    assert rewrite.read(Reply("What to ask?\n</think>\nWhat is it?")) == "What is it?"
    box = Frame("thousand", (1000, 1000), (8, 8)).read("<think>[1,1,2,2]</think>[5,5,90,90]")
    assert tuple(box) == (5, 5, 90, 90)
