"""A user's own data file, or folder of images."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from eyechart.core.errors import InputError
from eyechart.core.images import ImageFile, pages_of
from eyechart.data import vlmevalkit
from eyechart.data.columns import ROLES
from eyechart.data.images import has_image_suffix
from eyechart.data.rows import RowReader
from eyechart.data.table import Table, folded
from eyechart.data.table_source import AS_TEXT, TableSource
from eyechart.data.text_files import read_delimited, read_json, read_json_lines

_JSON_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm")
_SUFFIXES = (*_JSON_LINES, ".json", *_DELIMITED, *_WORKBOOKS, ".parquet")
_RUN_FILE = "results.sqlite"
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")


class DataFile(TableSource):
    """A folder of images, or a JSONL, JSON, CSV, TSV, Excel or Parquet file, given by its path."""

    keyword = "file"

    path: str = Field(exclude=True)
    encoding: str = Field("utf-8-sig", description="The text encoding, such as cp1252 or utf-16.")
    sheet: Annotated[str | None, AS_TEXT] = Field(None, description="The sheet of a workbook.")

    @field_validator("path", mode="before")
    @classmethod
    def _as_text(cls, path: object) -> object:
        return os.fspath(path) if isinstance(path, os.PathLike) else path

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(codecs.lookup(encoding).name)
        except LookupError:
            raise ValueError(f"there is no text encoding named {encoding}") from None
        return encoding

    @property
    def head(self) -> str:
        return self.path

    @property
    def default_name(self) -> str:
        path = Path(os.path.abspath(self.path))  # noqa: PTH100
        return f"{path.parent.name}/{path.name}"

    def table(self) -> Table:
        path = Path(self.path)
        suffix = path.suffix.lower()
        if not os.path.exists(path):  # noqa: PTH110
            raise InputError(f"There is no file {path}. For a data set on the hub, write hub:ID.")
        if self.sheet is not None and suffix not in _WORKBOOKS:
            raise InputError(f"{path} is no workbook, so it has no sheet {self.sheet}.")
        if path.is_dir() or has_image_suffix(path.name):
            return self._images(path)
        if suffix not in _SUFFIXES:
            raise InputError(
                f"{path} is not a data file: those end in {', '.join(_SUFFIXES)}. "
                "Save a spreadsheet as an Excel Workbook (.xlsx)."
            )
        is_text = suffix in (*_DELIMITED, *_WORKBOOKS)
        table = Table(self.path, path.parent, is_text, file=str(path.absolute()))
        if suffix == ".parquet":
            from eyechart.data.arrow import open_parquet, rows_of

            return table.add_all(rows_of(open_parquet(path), self.path))
        try:
            self._read(path, table)
        except UnicodeError:
            raise InputError(
                f"{path} is not {self.encoding.removesuffix('-sig')} text. Save it as UTF-8 (in "
                f"Excel: CSV UTF-8), or name its encoding: {path}:encoding=cp1252 for Excel's "
                "plain CSV in western locales, encoding=utf-16 for its Unicode text and for "
                "PowerShell's output."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        return table

    def reader(self, table: Table) -> RowReader:
        names_columns = self.image or self.images
        if self.path.lower().endswith(".tsv") and not names_columns and vlmevalkit.fits(table):
            return vlmevalkit.BenchmarkReader(table, self.row_settings(table), Path(self.path).stem)
        return super().reader(table)

    def _images(self, path: Path) -> Table:
        if not (self.prompt or self.prompt_file or self.question):
            raise InputError(_prompt_is_missing(path))
        if not path.is_dir():
            return Table(self.path, path.parent).add_all([{"id": path.name, "image": path.name}])
        table = Table(self.path, path, lists_files=True)
        _read_folder(path, table)
        return table

    def _read(self, path: Path, table: Table) -> None:
        chosen = self.named_columns.values()
        named = (*chosen, *",".join(chosen).split(","))
        known = {*ROLES, "answer", "caption", *map(folded, (*named, *self.field_names))}
        if path.suffix.lower() in _WORKBOOKS:
            from eyechart.data.workbooks import read_workbook

            return read_workbook(path, self.sheet, table, known)
        # The readers drop a byte-order mark themselves, having counted its bytes.
        encoding = codecs.lookup(self.encoding).name.removesuffix("-sig")
        with path.open(encoding=encoding, newline="") as file:
            if table.is_text:
                return read_delimited(file, table, known)
            is_lines = path.suffix.lower() in _JSON_LINES
            return (read_json_lines if is_lines else read_json)(file, table)


def _prompt_is_missing(path: Path) -> str:
    ask = f"Say what to ask, as in '{path}:prompt=[What is the total?]'"
    if not path.is_dir():
        return f"{path} is an image. {ask}."
    files = (file for file in path.glob("*") if file.suffix.lower() in _SUFFIXES)
    example = f", such as {first}" if (first := min(files, default=None)) else ""
    return (
        f"{path} is a folder. {ask}, or give a file with the columns image, question and "
        f"answer{example}. A published data set's folder goes after its name, as in vqav2:root=DIR."
    )


def _read_folder(folder: Path, table: Table) -> None:
    for number, path in enumerate(_images_in(folder), 1):
        name = path.relative_to(folder)
        row = {"id": name.as_posix(), "image": f"./{name}", "name": name.stem}
        table.add(number, row | ({"folder": name.parent.as_posix()} if name.parent.name else {}))
    if not table.rows:
        raise InputError(f"There are no images in {folder}.")


def _images_in(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    seen: set[str] = set()
    for root, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        # A run inside the folder holds perturbed copies, which are no samples.
        if (real := os.path.realpath(root)) in seen or (seen and _RUN_FILE in files):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _SYSTEM_FOLDERS)
        paths = (Path(root, name) for name in sorted(files) if name[0] != ".")
        yield from filter(_is_image, paths)


def _is_image(path: Path) -> bool:
    """Uploads are often stored without a suffix."""
    if has_image_suffix(path.name):
        return True
    if (path.suffix[1:].isalpha() and len(path.suffix) <= 6) or not path.is_file():
        return False
    try:
        return bool(pages_of(ImageFile(str(path))))
    except InputError:
        return False
