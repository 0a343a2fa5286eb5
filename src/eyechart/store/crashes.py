"""Which work was under way when a run died, so that one sample cannot stop it again and again."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_STUCK_SECONDS = 2


class Crashes:
    def __init__(self, folder: Path) -> None:
        self._under_way, self._counts = folder / ".under-way", folder / ".crashes"
        self.counts: Counter[str] = Counter()
        """By a job's key, how often the run died on it."""
        with suppress(FileNotFoundError, ValueError):
            self.counts.update(json.loads(self._counts.read_bytes()))
        with suppress(FileNotFoundError):
            self.counts.update(self._under_way.read_text().split())
            self._counts.write_text(json.dumps(self.counts))
            self._under_way.unlink()

    @contextmanager
    def watching(self, patient: bool) -> Iterator[Callable[[Iterable[str]], None]]:
        """Gives the function that notes what is under way. Only a death leaves the note.

        Ctrl-C counts as one if nothing has moved for a while, unless the work is slow anyway.
        """
        moved, is_stuck = time.monotonic(), False

        def note(keys: Iterable[str]) -> None:
            nonlocal moved
            moved = time.monotonic()
            file.seek(0)
            file.truncate(file.write(" ".join(keys).encode()))

        try:
            with self._under_way.open("wb", buffering=0) as file:
                yield note
        except KeyboardInterrupt:
            is_stuck = not patient and time.monotonic() - moved > _STUCK_SECONDS
            raise
        finally:
            if not is_stuck:
                self._under_way.unlink(missing_ok=True)

    def forgive(self) -> None:
        """After a run that came to its end, the next one tries everything once more."""
        if again := {key: 1 for key, count in self.counts.items() if count > 1}:
            self._counts.write_text(json.dumps(again))
        else:
            self._counts.unlink(missing_ok=True)
