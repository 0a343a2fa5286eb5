"""The sample explorer's data, within its share of the page."""

import base64
import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from eyechart.report.cells import Panel, note_of
from eyechart.report.escaping import shortened
from eyechart.report.examples import PICTURE_FIELDS, Pictures, stored_file
from eyechart.report.formats import plain_rows
from eyechart.report.pools import grouped

_RECORD_BYTES = 4_000_000
_MOST_RECORDS = 40_000
_MOST_LETTERS = 4000
_MOST_REFERENCES = 20
_FIELDS = [
    *("answer", "read", "outcome", "score", "error"),
    *("boxes", "box_unread", "iou", "linf", "steps"),
]
_SHOWN = ["width", "height", "changes"]


def explorer_json(panels: Sequence[Panel], pictures: Pictures) -> str:
    """The panels take turns to add a sample, those with pictures first, until the room is used."""
    room, written = _RECORD_BYTES, []
    turns = zip_longest(*(_samples(panel, len(panels), pictures) for panel in panels))
    for number, sample in ((n, s) for turn in turns for n, s in enumerate(turn) if s):
        text = _json(sample | {"panel": number})
        room -= len(text) + 1
        if room < 0:
            break
        written.append(text)
    return f'{{"samples":[{",".join(written)}],"pictures":{_json(pictures.encoded)}}}'


def _json(value: object) -> str:
    """Without a `<`, no text can end the script element that holds it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _samples(panel: Panel, panels: int, pictures: Pictures) -> Iterator[dict[str, Any]]:
    cells = list(panel)
    rows = np.concatenate([cell.rows for cell in cells])
    places = np.concatenate([cell.places for cell in cells])
    owners = np.repeat(np.arange(len(cells)), [len(cell.rows) for cell in cells])
    has_picture = panel.run.records["thumbnail"].take(rows).notna().to_numpy()
    is_plain = ~np.isin(places, places[has_picture])
    chosen = np.lexsort((owners, places, is_plain))[: _MOST_RECORDS // panels]
    frame = panel.run.records[[*_FIELDS, *_SHOWN, *PICTURE_FIELDS, "prompt", "attention"]].take(
        rows[chosen]
    )
    records = plain_rows(frame.assign(cell=owners[chosen], place=places[chosen]))
    by_place = grouped(records, lambda record: int(record["place"]))
    asked = plain_rows(panel.data.samples.take(list(by_place)))
    for sample, own in zip(asked, by_place.values(), strict=True):
        prompts = {text: at for at, text in enumerate(dict.fromkeys(r["prompt"] for r in own))}
        references = () if panel.data.is_consistency else dict.fromkeys(sample["answers"])
        yield {
            "id": _text(sample["sample"]),
            "question": _text(sample["question"]),
            "references": [*map(_text, references)][:_MOST_REFERENCES],
            "size": [sample["width"], sample["height"]],
            "boxes": sample["true_boxes"],
            "prompts": [_text(prompt) for prompt in prompts],
            "records": [
                _record(panel, r, pictures) | {"prompt": prompts[r["prompt"]]} for r in own
            ],
        }


def cell_facts(panel: Panel) -> list[dict[str, Any]]:
    """What records refer to by their `cell` number."""
    numbers = {cell: number for number, cell in enumerate(panel)}
    return [
        {
            "perturbation": _text(cell.condition.spec),
            "strategy": _text(cell.strategy),
            "note": note_of(cell),
            "baseline": cell.baseline and numbers[cell.baseline],
            "kind": cell.condition.kind,
        }
        for cell in panel
    ]


def _text(value: Any) -> Any:
    return shortened(value, _MOST_LETTERS) if isinstance(value, str) else value


def _record(panel: Panel, record: dict[str, Any], pictures: Pictures) -> dict[str, Any]:
    kept = {name: _text(record[name]) for name in ["cell", *_FIELDS]}
    if kept["read"] == kept["answer"]:
        del kept["read"]
    kept |= {name: pictures.number(stored_file(panel, record[name])) for name in PICTURE_FIELDS}
    if kept["thumbnail"] is not None and record["width"]:
        kept["size"] = [record["width"], record["height"]]
        kept["true_boxes"] = (record["changes"] or {}).get("boxes")
    if record["attention"] and kept["thumbnail"] is not None:
        kept["attention"] = _attention(record["attention"])
    return {name: value for name, value in kept.items() if value is not None}


def _attention(maps: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each weight as one byte, on a scale that the maps share."""
    grids = [np.nan_to_num(np.array(one["grid"], float)) for one in maps]
    peak = max(grid.max() for grid in grids) or 1
    return [
        {
            "extent": one["extent"],
            "across": grid.shape[1],
            "weights": base64.b64encode((grid / peak * 255).astype(np.uint8).tobytes()).decode(),
        }
        for one, grid in zip(maps, grids, strict=True)
    ]
