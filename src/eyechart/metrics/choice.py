"""Multiple choice."""

from collections.abc import Sequence

from eyechart.core.errors import InputError
from eyechart.core.samples import Sample
from eyechart.metrics.matching import Match


class Choice(Match):
    """Multiple choice: the reply picks a right option, by its letter or its text."""

    keyword = "choice"
    version = 2

    def check(self, samples: Sequence[Sample]) -> None:
        for sample in samples:
            if not set(sample.answers) & set(sample.options):
                raise InputError(
                    f"The metric 'choice' needs options that include the answer, and sample "
                    f"'{sample.id}' has none. Give the data an 'options' column, or use the "
                    "metric 'match'."
                )
