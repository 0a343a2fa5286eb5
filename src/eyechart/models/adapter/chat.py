"""Between text and tokens: conversations go in as written, replies as the model spells them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from tokenizers import pre_tokenizers

from eyechart.core.calls import THOUGHT_MARK, Turn
from eyechart.core.errors import SampleError
from eyechart.core.models import Tokens
from eyechart.models.adapter.families import Family

# A Unicode noncharacter. Inside "<image>" it stops both the processor and the tokenizer from
# taking the text for a special token; the tokenizer then drops it and encodes the plain letters.
_BREAK = "\ufdd0"
_ANSWER = "Xyzzy"


class ChatTemplate:
    def __init__(self, family: Family) -> None:
        self._family = family
        self._tokenizer = tokenizer = family.tokenizer
        named = family.model.generation_config.eos_token_id
        # A config may name only the end of a document, where the tokenizer names that of a turn.
        stops = [*(named if isinstance(named, list) else [named]), tokenizer.eos_token_id]
        self.stops: list[int] = [stop for stop in dict.fromkeys(stops) if stop is not None]
        added = tokenizer.added_tokens_decoder.items()
        self._special = {number: token.content for number, token in added if token.special}
        self._control = re.compile(f"(?=(?:{'|'.join(map(re.escape, self._controls()))}))(.)")
        self._backend = backend = getattr(tokenizer, "backend_tokenizer", None)
        if backend is not None:
            steps = [pre_tokenizers.Split(_BREAK, "removed"), backend.pre_tokenizer]
            backend.pre_tokenizer = pre_tokenizers.Sequence([s for s in steps if s is not None])
        self._asking = self.render([Turn("user", "Why?")])
        prompt = self._asking.rstrip()
        last = [mark for mark in THOUGHT_MARK.finditer(prompt) if mark.end() == len(prompt)]
        self.open_thought: str = (last and last[0]["opens"]) or ""
        """The mark with which the template starts the model's thoughts, if it does."""

    def render(self, turns: Sequence[Turn]) -> str:
        """The prompt, with one placeholder for each image."""
        return self._family.render([replace(turn, text=self._escaped(turn.text)) for turn in turns])

    def answer_tokens(self, text: str) -> Tokens:
        lead, stop = self._reply_delimiters
        reply = lead + self._as_written_by_model(text) if text else ""
        # In context, since a tokenizer may add a space at the start of a text.
        before, whole = self._ids(self._asking), self._ids(self._asking + reply)
        tokens = whole[len(before) :] if whole[: len(before)] == before else self._ids(reply)
        return (*tokens, stop)

    def text(self, tokens: Sequence[int]) -> str:
        spoken = [token for token in tokens if token not in self.stops]
        if self._special.keys().isdisjoint(spoken):
            return str(self._tokenizer.decode(spoken, skip_special_tokens=True)).strip()
        # Of the special tokens, those that mark thoughts stay.
        marks = "".join(mark[0] for mark in THOUGHT_MARK.finditer(self._tokenizer.decode(spoken)))
        kept = [token for token in spoken if self._special.get(token, "") in marks]
        return str(self._tokenizer.decode(kept, skip_special_tokens=not marks)).strip()

    def _as_written_by_model(self, reply: str) -> str:
        """Marks of thoughts keep their tokens. An answer alone ends the template's thought."""
        if (opened := self.open_thought) and not THOUGHT_MARK.search(reply):
            reply = f"{opened[0]}/{opened[1:]}\n\n{reply}"
        reply, written, start = reply.removeprefix(opened), "", 0
        for mark in THOUGHT_MARK.finditer(reply):
            written += self._escaped(reply[start : mark.start()]) + mark[0]
            start = mark.end()
        return written + self._escaped(reply[start:])

    @cached_property
    def _reply_delimiters(self) -> tuple[str, int]:
        """The white space that the template puts before a reply, and the token that ends it."""
        exchange = [Turn("user", "Why?"), Turn("assistant", _ANSWER), Turn("user", "Why?")]
        before, _, after = self._family.render(exchange).partition(_ANSWER)
        lead = before.removeprefix(self._asking)
        closers = [*self._ids(after)[:2], self._tokenizer.eos_token_id, *self.stops]
        return lead if lead.isspace() else "", next(t for t in closers if t in self.stops)

    def _controls(self) -> list[str]:
        template = str(self._family.processor.chat_template)
        added = self._tokenizer.added_tokens_decoder.values()
        tokens = [t.content for t in added if t.special or t.content in template]
        tokens += getattr(self._family.processor, "all_special_multimodal_tokens", [])
        return [token for token in tokens if len(token.strip()) > 1] or [_BREAK]

    def _escaped(self, text: str) -> str:
        escaped = self._control.sub(rf"\1{_BREAK}", text)
        if escaped != text and self._backend is None:
            raise SampleError("The text holds a special token that this tokenizer cannot spell.")
        return escaped

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))
