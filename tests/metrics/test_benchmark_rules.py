"""Beyond the cases that tests/data/test_vlmevalkit.py holds against VLMEvalKit."""

import pytest

from eyechart.core.images import NO_IMAGE
from eyechart.core.samples import Sample
from eyechart.study.builder import Builder


@pytest.mark.parametrize(
    ("metric", "reference", "reply", "score"),
    [
        ("relaxed", "200", "190.", 100),
        ("relaxed", "200", "189.9", 0),
        ("relaxed", "0", "0.0", 100),
        ("relaxed", "0", "0.01", 0),
        ("relaxed", "12%", "0.12", 100),
        ("relaxed", "Infinity", "infinity", 100),
        ("ocrbench", "12", "It is 3124.", 100),
        ("ocrbench", "12", "1 2", 0),
        ("yes_no", "No", "Nothing, I know.", 0),
        ("yes_no", "No", "Yes and no.", 0),
        ("yes_no", "no", "There is no cat.", 100),
    ],
)
def test_a_benchmarks_rule(metric, reference, reply, score):
    sample = Sample("1", NO_IMAGE, "Q?", (reference,))
    assert Builder().metric(metric).score_reply(sample, reply) == score
