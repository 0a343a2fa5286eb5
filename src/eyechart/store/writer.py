"""The one writer of a run folder."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from eyechart.core.errors import EyechartError, InputError
from eyechart.core.records import RunData
from eyechart.core.secrets import remember_environment
from eyechart.store import schema
from eyechart.store.grid import RecordGrid
from eyechart.store.outputs import Outputs
from eyechart.store.scores import Scores

_COMMIT_SECONDS = 0.25


class Store:
    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        remember_environment()
        schema.bring_up_to_date(connection)
        connection.execute("PRAGMA cache_size = -65536")
        self.folder = folder
        self.grid = RecordGrid(connection)
        self.outputs = Outputs(connection)
        self._db = connection
        self._committed = time.monotonic()

    def read(self) -> RunData:
        from eyechart.store.reader import run_in

        return run_in(self._db, self.folder)

    def kept(self, name: str, asked: Any) -> Any:
        """A setting that a run keeps from its first answer on, so that its cells stay paired."""
        stored = self.grid.setting(name) if self.outputs.has_any() else None
        if None not in (stored, asked) and stored != asked:
            raise InputError(
                f"The run in {self.folder} was made with {name} {stored}, and its cells must stay "
                f"paired. Use --{name} {stored}, or choose another --out folder."
            )
        return asked if stored is None else stored

    def scores(self, data: int) -> Scores:
        return Scores(self._db, data)

    def metrics(self) -> dict[int, str]:
        """The metric's spec for each data set that has samples, by its id."""
        query = "SELECT id, metric FROM data WHERE id IN (SELECT data FROM samples)"
        return dict(self._db.execute(query))

    def add_file(self, name: str, content: bytes) -> None:
        """The file is whole and on disk before any row can point at it."""
        path = self.folder / name
        partial = self.folder / "images" / ".eyechart.partial"
        try:
            if path.is_file() and path.read_bytes() == content:  # Questions share their images.
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise schema.cannot_write(self.folder, error) from error

    def keep_a_copy(self) -> Path:
        """Of the run as it was last committed, in a folder inside it."""
        copy = next(p for n in count(1) if not (p := self.folder / f"earlier-{n}").exists())
        copy.mkdir()
        schema.copy_images(self.folder, copy)
        old, new = (closing(schema.connect(at / schema.DATABASE)) for at in (self.folder, copy))
        with old as committed, new as kept:
            committed.backup(kept)
        return copy

    def is_commit_due(self) -> bool:
        return time.monotonic() - self._committed > _COMMIT_SECONDS

    def commit(self) -> None:
        self._db.commit()
        self._committed = time.monotonic()


@contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """What is not committed when the block fails is dropped."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise EyechartError(
            f"Another process is writing to {folder}. Wait for it, or choose another folder; "
            "`table` and `report` work meanwhile."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot use {folder} as a run folder: {error.strerror}.") from error
    with lock, schema.explained(folder), closing(schema.connect(folder / schema.DATABASE)) as db:
        store = Store(folder, db)
        yield store
        store.commit()


def check_writable(folder: Path) -> None:
    nearest = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot use {folder} as a run folder: {nearest} is no writable folder.")


@contextmanager
def rehearsing(folder: Path) -> Iterator[Store]:
    """A copy in memory, for what must not change the run."""
    with schema.explained(folder), closing(schema.connect(None)) as copy:
        if (folder / schema.DATABASE).is_file():
            with closing(schema.connect(folder / schema.DATABASE)) as stored:
                stored.backup(copy)
        yield Store(folder, copy)
