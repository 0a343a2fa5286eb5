"""Scores a JSON reply field by field."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from eyechart.core.calls import Reply
from eyechart.core.errors import InputError
from eyechart.core.metrics import Grade, Outcome, Verdict
from eyechart.core.records import Measure
from eyechart.core.samples import Sample
from eyechart.metrics import phrases
from eyechart.metrics.grading import is_broken_off
from eyechart.metrics.json_replies import json_in
from eyechart.metrics.mentions import kind_of
from eyechart.metrics.passage import WORD
from eyechart.metrics.per_sample import PerSampleMetric
from eyechart.metrics.reading import abstains, same_value

Labels: TypeAlias = Mapping[str, tuple[str, ...]]
"""The accepted texts by path, as in `Sample.fields`."""
Path: TypeAlias = tuple[str, ...]

_NO_VALUE = re.compile(r"[\s?._\N{EM DASH}-]*|none|nil|nan|missing|not (?:found|present)", re.I)
_TIME_OF_DAY = re.compile(r"(?:T|,? )\d\d?:\d\d[\d:.]*+(?:Z|[+-][\d:]++| ?[AaPp][Mm])?$")
_PLAIN_WORDS = {"name", "amount", "value", "grand", "receipt", "invoice", "transaction"}
_WRAPPED_VALUE = ("value", "amount", "text", "name")


class Fields(PerSampleMetric):
    """The share of a JSON reply's fields that are right, each by `match`."""

    keyword = "fields"

    def check(self, samples: Sequence[Sample]) -> None:
        if lacking := next((sample for sample in samples if not labels_of(sample)), None):
            raise InputError(
                f"fields needs a label for each field, and the sample {lacking.id} has none. Name "
                "the data's columns, or the keys of its JSON references, with fields=[a,b]."
            )

    def score(self, sample: Sample, answer: str) -> float:
        return self.grade_reply(sample, Reply(answer)).score

    def score_reply(self, sample: Sample, reply: str) -> float:
        return self.score(sample, reply)

    def grade_reply(self, sample: Sample, reply: Reply) -> Grade:
        return grade_fields(labels_of(sample), reply)


def labels_of(sample: Sample) -> Labels:
    """Without `fields=`, every key of a JSON reference is a field."""
    if sample.fields or not sample.answers[0].lstrip().startswith(("{", "[", "```")):
        return sample.fields
    return values_in(Reply(sample.answers[0]))


def values_in(reply: Reply, names: Sequence[str] = ()) -> dict[str, tuple[str, ...]]:
    """A reply's values as labels: those under the named fields, or else all."""
    members = json_in(reply.text, is_broken_off(reply)).members or {}
    found = _located(members, names) if names else _unwrapped(members)
    return {path: () if _is_blank(text) else (text,) for path, text in _leaves(found)}


def _unwrapped(members: dict[str, Any]) -> dict[str, Any]:
    """Without an outer key such as "receipt", which one reply may have and the next lack."""
    while len(members) == 1 and isinstance(inner := next(iter(members.values())), dict) and inner:
        members = inner
    return members


def _only_item(members: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The one object of a reply such as `{"receipts": [{…}]}`."""
    match list(members.values()):
        case [[dict() as item]]:
            return [item]
    return []


def grade_fields(labels: Labels, reply: Reply, left_out: Labels | None = None) -> Grade:
    """Fields that are `left_out` earn nothing, but count if they should be empty and are not."""
    members, is_cut = json_in(reply.text, is_broken_off(reply))
    lost: Verdict = "blocked" if reply.finish == "blocked" else "cut_off"
    verdicts: dict[str, Verdict] = {}
    said: dict[str, str] = {}
    if members is None:
        whole: Verdict = "abstained" if abstains(reply.text) else "unparsable"
        verdicts = dict.fromkeys(labels, lost if is_cut else whole)
    else:
        every = {**(left_out or {}), **labels}
        said = _said(members, every)
        for path in every | said:
            verdict = _verdict(said.get(path), every.get(path, ()))
            if path in labels or verdict == "invented":
                verdicts[path] = lost if is_cut and path not in said else verdict
    # It may have answered under other keys. That earns no field that happens to be absent.
    is_elsewhere = not said and any(labels.values()) and _has_values(members) and not is_cut
    if is_elsewhere:
        verdicts = dict.fromkeys(labels, "omitted")
    counts = Counter(verdicts.values())
    measures = {
        "invented": Measure(counts["invented"], "lower"),
        "omitted": Measure(counts["omitted"], "lower"),
        "unparsable": Measure(float("unparsable" in counts), "lower"),
    }
    read = json.dumps(said, ensure_ascii=False) if said else ""
    score = 100 * counts["right"] / len(verdicts)
    outcome = "wrong" if is_elsewhere else _outcome(verdicts, labels)
    return Grade(score, read, outcome, measures, verdicts)


def _has_values(members: Mapping[str, Any] | None) -> bool:
    return not all(_is_blank(text) for _, text in _leaves(members))


def _verdict(text: str | None, accepted: Sequence[str]) -> Verdict:
    if text and any(text == value or _is_value(text, value) for value in accepted):
        return "right"
    is_absent = all(map(_is_blank, accepted))
    if text is None or _is_blank(text):
        return "right" if is_absent else "omitted"
    return "invented" if is_absent else "wrong"


def _is_value(text: str, value: str) -> bool:
    """A date may come with its time of day."""
    day = _TIME_OF_DAY.sub("", text) if kind_of(value) == "date" else text
    return same_value(day, value)


def _outcome(verdicts: Mapping[str, Verdict], labels: Labels) -> Outcome:
    kinds = set(verdicts.values())
    ends: tuple[Outcome, ...] = ("blocked", "cut_off", "abstained")
    if end := next((one for one in ends if one in kinds), None):
        return end
    if kinds == {"right"}:
        return "right"
    if any(verdict == "right" and labels[path] for path, verdict in verdicts.items()):
        return "partial"
    return "abstained" if kinds <= {"right", "omitted"} else "wrong"


def _is_blank(text: str) -> bool:
    """A name is a value, also if it holds such a word as "Unknown"."""
    if _NO_VALUE.fullmatch(text):
        return True
    rest = WORD.findall(phrases.REFUSAL.sub("", text.lower()))
    is_name = (text.istitle() or text.isupper()) and not phrases.FILLER.issuperset(rest)
    return not is_name and abstains(text)


def _said(members: dict[str, Any], labels: Labels) -> dict[str, str]:
    """The reply's text for each label, and what it adds to a labelled list."""
    paths = {_key(path): path for path in labels}
    lists = {key[:at] for key in paths for at, part in enumerate(key) if part.isdigit()}
    columns = {_column(key) for key in paths}
    roots = dict.fromkeys(_root(path) for path in labels)
    said: dict[str, str] = {}
    for root, node in _located(members, list(roots)).items():
        for key, path, value in _nodes(node, _key(root), root, paths, lists):
            if key in paths:
                said[paths[key]] = _text(value)
            elif _column(key) in columns and not _is_blank(text := _text(value)):
                said[path] = text
    # Names that differ only in case, or that hold a dot, are found as they are written.
    inner = dict(_leaves(_unwrapped(members)))
    written = inner if inner.keys() >= labels.keys() else dict(_leaves(members))
    return said | {path: text for path, text in written.items() if path in labels}


def _nodes(
    node: object, key: Path, path: str, labelled: Mapping[Path, str], lists: set[Path]
) -> Iterator[tuple[Path, str, object]]:
    """Down to the labelled ones. A list of one may come without its brackets."""
    if key in lists and not isinstance(node, list):
        node = node if isinstance(node, dict) and any(map(str.isdigit, node)) else [node]
    if key in labelled or not _children(node):
        yield key, path, node
        return
    for name, child in _children(node):
        yield from _nodes(child, key + _key(name), f"{path}.{name}", labelled, lists)


def _root(path: str) -> str:
    """Up to its first list: `items` of `items.0.price`."""
    return re.split(r"(?<=.)\.\d+(?=\.|$)", path, maxsplit=1)[0]


def _located(members: Mapping[str, Any], names: Sequence[str]) -> dict[str, object]:
    """Each name's value: under its own path, or the nearest inside wrappers such as "receipt"."""
    wanted = {_key(name): name for name in names}
    taken = {key[:1] for key in wanted}
    found: dict[str, object] = {}
    is_wrapper = taken.isdisjoint(map(_key, members))
    level: list[Mapping[str, Any]] = [members, *(_only_item(members) if is_wrapper else ())]
    while level:
        for key, node in (one for wrapper in level for one in _members(wrapper, ())):
            if key in wanted:
                found.setdefault(wanted[key], node)
        level = [
            node
            for wrapper in level
            for name, node in wrapper.items()
            if isinstance(node, dict) and _key(name) not in taken
        ]
    for written, node in _unwrapped(dict(members)).items():
        if _key(written) not in wanted and (name := wanted.get(_bare_key(written))):
            found.setdefault(name, node)
    return found


def _bare_key(name: str) -> Path:
    """`company_name` is the company, and `grandTotal` the total, but `total_tax` is not."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[^\s_-]", name)
    return _key("".join(word for word in words if word.lower() not in _PLAIN_WORDS))


def _members(node: Mapping[str, Any], key: Path) -> Iterator[tuple[Path, object]]:
    for name, child in node.items():
        yield (inner := key + _key(name)), child
        if isinstance(child, dict):
            yield from _members(child, inner)


def _key(path: str) -> Path:
    """`Total Amount`, `total_amount` and `totalAmount` are one name."""
    return tuple(filter(None, re.sub(r"[\s_:-]+", "", str(path).casefold()).split("."))) or (path,)


def _column(key: Path) -> Path:
    return tuple("*" if part.isdigit() else part for part in key)


def _children(node: object) -> list[tuple[str, object]]:
    if isinstance(node, dict):
        return list(node.items())
    return [(str(n), child) for n, child in enumerate(node)] if isinstance(node, list) else []


def _leaves(node: object, path: str = "") -> Iterator[tuple[str, str]]:
    for name, child in _children(node):
        if _children(child):
            yield from _leaves(child, f"{path}{name}.")
        else:
            yield path + name, _text(child)


def _text(node: object) -> str:
    """One value, also from `["12.50"]` and `{"amount": 12.50, "currency": "EUR"}`."""
    if isinstance(node, dict) and (name := next((n for n in _WRAPPED_VALUE if n in node), None)):
        return _text(node[name])
    if isinstance(node, dict | list):
        return "; ".join(filter(None, (_text(child) for _, child in _children(node))))
    return (
        "" if node is None else str(node).lower() if isinstance(node, bool) else str(node).strip()
    )
