"""Splits captions as COCO's evaluation does: Penn Treebank tokens, less the punctuation."""

import re

import regex

from eyechart.metrics.words import UNSPACED

_RESPELLED = {
    **dict(zip("()[]{}", ("-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"), strict=True)),
    "£": "#",
    "€": "$",
    "½": "1/2",
    "¼": "1/4",
    "¾": "3/4",
}
_DROPPED = re.compile(r"""[.,:;?!"'`“”\u2018…–—。、\uff0c\uff01\uff1f-]""")
_UNSPACED = regex.compile(UNSPACED)
_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|mt|ft|ave|blvd|rd|jr|sr|vs|etc|inc|co|corp|ltd|bros|dept|"
    "jan|feb|mar|apr|jun|jul|aug|sep|sept|oct|nov|dec"
)
_TOKEN = re.compile(
    rf"""
      (?-i:[A-Z]+(?:[&+][A-Z]+)+)                          # AT&T
    | </?[a-z][\w.:-]{{0,40}}> | @[a-z]\w* | ma'am | y'(?=all)
    | (?:[a-z](?:\.[a-z])*|{_ABBREVIATIONS})\.(?!\w)       # u.s., st.
    | [a-z]+(?=n't\b) | n't\b                              # do n't
    | '(?:s|m|d|re|ve|ll|em|n'|\d0s)(?!\w)
    | can(?=not\b) | (?:gon|wan)(?=na\b) | got(?=ta\b)
    | [-+]?\d*(?:[.,:]\d+)+(?:-\w+)* | [-+]\d+             # 1,000.5, 10:30
    | [a-z][a-z\d]*(?:[.!?][a-z][a-z\d]*)+                 # example.com
    | (?:[dol]'(?=\w\w))?\w+(?:[-/](?:[dol]'(?=\w\w))?\w+)*
    | [?!]{{2,}} | \*+ | \#+
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)


def tokens_of(chunk: str) -> list[str]:
    """The tokens of a piece of text that holds no white space."""
    if not chunk.isascii():
        # The original takes a whole Chinese sentence for one word, so that every caption scores 0.
        chunk = _UNSPACED.sub(r" \g<0> ", chunk.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    tokens = map(str.lower, _TOKEN.findall(chunk))
    return [_RESPELLED.get(token, token) for token in tokens if not _DROPPED.fullmatch(token)]
