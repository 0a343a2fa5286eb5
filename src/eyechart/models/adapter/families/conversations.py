"""Puts a conversation into a chat template, whatever the template does with its parts."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import dropwhile
from typing import Any, Literal, TypeAlias

from jinja2 import TemplateError

from eyechart.core.calls import Turn
from eyechart.core.errors import InputError
from eyechart.core.views import View

_SystemStyle: TypeAlias = Literal["parts", "string", "in the next turn"]
_PROBE = "Xyzzy"


def has_image_after_text(turn: Turn) -> bool:
    rest = dropwhile(lambda part: isinstance(part, View), turn.parts)
    return any(isinstance(part, View) for part in rest)


def spelt(turn: Turn, image: str) -> str:
    """The turn's text, with `image` in the place of each image."""
    return "".join(part if isinstance(part, str) else image for part in turn.parts)


def images_in_front(turns: Sequence[Turn]) -> int:
    """For a model that takes its images before all text: none if any has a place in the text."""
    if any(map(has_image_after_text, turns)):
        return 0
    return sum(isinstance(part, View) for turn in turns for part in turn.parts)


class ConversationWriter:
    def __init__(self, processor: Any, sees_images: bool) -> None:
        self._processor = processor
        self._sees_images = sees_images
        self._styles: dict[tuple[str, ...], _SystemStyle] = {}

    def render(self, turns: Sequence[Turn]) -> str:
        if not self._processor.chat_template:
            raise InputError(
                "The model has no chat template, so there is no known way to ask it a question. "
                "Use its instruction-tuned version, or add a chat_template.jinja to its folder."
            )
        roles = tuple(turn.role for turn in turns)
        if roles not in self._styles:
            self._styles[roles] = self._system_style(turns) if "system" in roles else "parts"
        return self._apply(self._messages(turns, self._styles[roles]))

    def _system_style(self, turns: Sequence[Turn]) -> _SystemStyle:
        """A template may refuse a system turn, leave it out, or print its parts as a list."""
        probe = [Turn(turn.role, _PROBE if turn.role == "system" else "Why?") for turn in turns]
        for style in "parts", "string":
            with suppress(TemplateError, TypeError):
                text = self._apply(self._messages(probe, style))
                is_whole = text.count(_PROBE) >= sum(turn.role == "system" for turn in turns)
                if is_whole and f"'text': '{_PROBE}'" not in text:
                    return style
        return "in the next turn"

    def _messages(self, turns: Sequence[Turn], style: _SystemStyle) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = []
        waiting = ""
        for turn in turns:
            if turn.role != "system" or style == "parts":
                messages.append({"role": turn.role, "content": self._content(turn, waiting)})
                waiting = ""
            elif style == "string":
                messages.append({"role": turn.role, "content": turn.text})
            else:
                waiting += f"{turn.text}\n\n"
        if waiting:
            messages.append({"role": "user", "content": self._content(Turn("user", ""), waiting)})
        return messages

    def _content(self, turn: Turn, lead: str) -> str | list[dict[str, str]]:
        """`lead` goes before the first text."""
        if not self._sees_images:
            return lead + turn.text
        parts = turn.parts
        if has_image_after_text(turn) and self._moves_images:
            parts = [spelt(turn, self._processor.image_token)]
        if lead:
            first = next((n for n, part in enumerate(parts) if isinstance(part, str)), len(parts))
            parts[first : first + 1] = [lead + "".join(map(str, parts[first : first + 1]))]
        return [_text(part) if isinstance(part, str) else {"type": "image"} for part in parts]

    @cached_property
    def _moves_images(self) -> bool:
        """LLaVA's templates put a turn's images before its text."""
        text = self._apply([{"role": "user", "content": [_text(_PROBE), {"type": "image"}]}])
        token = getattr(self._processor, "image_token", None)
        return isinstance(token, str) and token in text.partition(_PROBE)[0]

    def _apply(self, messages: list[dict[str, Any]]) -> str:
        # Thinking aloud costs many times the answer's tokens. Processors warn of an unused option.
        can_think = "enable_thinking" in str(self._processor.chat_template)
        options = {"enable_thinking": False} if can_think else {}
        return str(
            self._processor.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **options
            )
        )


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
