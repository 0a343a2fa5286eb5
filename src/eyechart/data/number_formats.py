"""Shows a spreadsheet's number as its format code says: 7 under `000` is 007."""

import operator
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

from eyechart.data.table import CellError

_TOKEN = re.compile(
    r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.I | re.S
)
_CONDITION = re.compile(r"\[([<>=]{1,2})(-?[\d.]+)\]")
_DATE_PART = re.compile(r"y+|m+|d+|h+|s+|\[(?:h+|m+|s+)\]", re.I)
_SIGN = re.compile(r"[-(<\N{MINUS SIGN}\N{EN DASH}▲△▼]|[CD]R\b", re.I)
_COMPARISONS: dict[str, Callable[[Decimal, Decimal], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_DIGITS = ("0", "#", "?")
_KEPT_DIGITS = 15
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_FIX = "format the cell as Text, and type it again"


def shown(value: float, code: str, epoch: datetime) -> str:
    """`epoch` is the day that the workbook counts its dates from."""
    number = Decimal(f"{value:.{_KEPT_DIGITS}g}")
    if abs(number) >= 10**_KEPT_DIGITS:
        raise CellError(f"a spreadsheet keeps only {_KEPT_DIGITS} digits of {value}; {_FIX}")
    tokens, has_own_sign = _section(_sections(code), number)
    try:
        if any(map(_DATE_PART.fullmatch, tokens)):
            return _date(number, tokens, epoch).strip()
        text = _number(abs(number), tokens).strip()
    except (ValueError, ArithmeticError):
        raise CellError(f"cannot show {value} in the format {code!r:.60}; {_FIX}") from None
    # Where only a colour marks a negative number, the text needs its sign.
    has_own_sign &= bool(_SIGN.search(text))
    return "-" * (number < 0 and not has_own_sign and bool(re.search("[1-9]", text))) + text


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return [section for section in sections[:3] if "@" not in section] or [["General"]]


def _section(sections: list[list[str]], number: Decimal) -> tuple[list[str], bool]:
    """The section for this number, and whether it is the one for negative numbers."""
    conditions = [next(filter(None, map(_CONDITION.fullmatch, s)), None) for s in sections]
    if any(conditions):
        for section, test in zip(sections, conditions, strict=True):
            if not test or _COMPARISONS.get(test[1], operator.eq)(number, Decimal(test[2])):
                return section, bool(test and test[1] in ("<", "<=") and Decimal(test[2]) <= 0)
        return ["General"], False
    at = 1 if number < 0 else 2 if number == 0 else 0
    return (sections[at], at == 1) if at < len(sections) else (sections[0], False)


def _literal(token: str) -> str:
    if token.startswith("[$"):  # A currency sign, then a locale.
        return token[2:-1].partition("-")[0]
    if len(token) > 1 and token[0] in '"\\':
        return token[1:].removesuffix('"') if token[0] == '"' else token[1]
    return "" if token[0] in "[_*" else token  # Colours, conditions and padding.


def _number(number: Decimal, tokens: list[str]) -> str:
    number *= 100 ** tokens.count("%")
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        general = f"{number.normalize():f}"
        return "".join(general if t.lower() == "general" else _literal(t) for t in tokens)
    if "/" in tokens and "?" in tokens:
        raise ValueError("a fraction")
    if mark := next((at for at, t in enumerate(tokens) if t.lower() in ("e+", "e-")), None):
        return _scientific(number, tokens[:mark], tokens[mark], tokens[mark + 1 :])
    point = tokens.index(".") if "." in tokens[: places[-1] + 2] else len(tokens)
    commas = [at for at, token in enumerate(tokens) if token == "," and at > places[0]]
    number /= 1000 ** sum(set(tokens[places[-1] + 1 : at + 1]) == {","} for at in commas)
    is_grouped = any(at < min(point, places[-1]) for at in commas)
    before, after = ([t for t in part if t != ","] for part in (tokens[:point], tokens[point:]))
    decimals = sum(token in _DIGITS for token in after)
    whole, _, fraction = f"{_rounded(number, decimals):f}".partition(".")
    digits = iter(fraction.rstrip("0"))
    return _whole_part(whole.lstrip("0"), before, is_grouped) + "".join(
        next(digits, "0" * (token == "0")) if token in _DIGITS else _literal(token)
        for token in after
    )


def _whole_part(digits: str, tokens: list[str], is_grouped: bool) -> str:
    """Fills the places from the right. The first place takes all the digits that are left."""
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    texts = [_literal(token) for token in tokens]
    if not places:
        return "".join(texts) + digits
    zeros = next((len(places) - n for n, at in enumerate(places) if tokens[at] == "0"), 0)
    left = list(digits.rjust(zeros, "0"))
    for at in range(len(left) - 4, -1, -3) if is_grouped else ():
        left[at] += ","
    for at in reversed(places[1:]):
        texts[at] = left.pop() if left else ""
    texts[places[0]] = "".join(left)
    return "".join(texts)


def _scientific(number: Decimal, mantissa: list[str], mark: str, exponent: list[str]) -> str:
    point = mantissa.index(".") if "." in mantissa else len(mantissa)
    step, decimals = (sum(t in _DIGITS for t in p) for p in (mantissa[:point], mantissa[point:]))
    power = number.adjusted() // step * step if number else 0
    power += step * (_rounded(number.scaleb(-power), decimals) >= 10**step)
    sign = "-" if power < 0 else "+" * (mark[1] == "+")
    digits = _whole_part(str(abs(power)), exponent, False)
    return f"{_number(number.scaleb(-power), mantissa)}{mark[0]}{sign}{digits}"


def _rounded(number: Decimal, decimals: int) -> Decimal:
    return _ROUNDING.quantize(number, Decimal(1).scaleb(-decimals))


def _date(days: Decimal, tokens: list[str], epoch: datetime) -> str:
    if days < 0:
        raise ValueError("a negative date")
    seconds = _rounded(days * 86_400, tokens.count("0"))
    # Spreadsheets count a 29 February 1900, which `epoch` allows for from then on.
    moment = epoch + timedelta(days=epoch.year < 1900 and days < 60, seconds=int(seconds))
    fraction = iter(f"{seconds:f}".partition(".")[2])
    lowered = [token.lower() for token in tokens]
    hour = (moment.hour - 1) % 12 + 1 if {"am/pm", "a/p"} & set(lowered) else moment.hour
    parts = [at for at, token in enumerate(tokens) if _DATE_PART.fullmatch(token)]
    kinds = ["", *(lowered[at].strip("[")[0] for at in parts), ""]
    texts = [next(fraction) if token == "0" else _literal(token) for token in tokens]
    for at, before, kind, after in zip(parts, kinds, kinds[1:], kinds[2:], strict=False):
        width = len(tokens[at].strip("[]"))
        if tokens[at][0] == "[":
            texts[at] = f"{int(seconds) // _SECONDS[kind]:0{width}}"
        elif kind == "y":
            texts[at] = str(moment.year)[-2 if width < 3 else 0 :]
        elif width > 2 and kind in "md":
            name = moment.strftime("%B" if kind == "m" else "%A")
            texts[at] = name[: 3 if width == 3 else 1 if (kind, width) == ("m", 5) else None]
        else:
            month = moment.minute if before == "h" or after == "s" else moment.month
            value = {"d": moment.day, "m": month, "h": hour, "s": moment.second}[kind]
            texts[at] = f"{value:0{width}}"
    for at, token in enumerate(lowered):
        if token in ("am/pm", "a/p"):
            texts[at] = token.upper().split("/")[moment.hour >= 12]
    return "".join(texts)
