"""What a spec such as `pgd:eps=8/255,steps=5` turns into: a frozen set of checked options."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from eyechart.core import secrets
from eyechart.core.keys import key_of

_NEEDS_BRACKETS = frozenset(",+[]=\\")


class Component(BaseModel):
    """A model, data set, perturbation, strategy, metric or detector. Its fields are its options.

    The first line of a subclass's docstring is what `eyechart list` shows.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True
    )

    keyword: ClassVar[str]
    """The name in a spec."""
    main: ClassVar[str | None] = None
    """The option that a bare value sets."""
    main_is_bare: ClassVar[bool] = True
    """Whether the canonical spec writes the main option without its key."""
    is_named: ClassVar[bool] = True
    """False if it lives in one Python process, so that no command can name it."""
    version: ClassVar[int | str] = 1
    """Raise it when the same options give other results, so that stored ones are not reused."""

    def model_post_init(self, context: Any, /) -> None:
        for name, value in self:
            secrets.remember(name, value)

    @property
    def head(self) -> str:
        """The part of the spec before the colon."""
        return self.keyword

    @property
    def spec(self) -> str:
        """The canonical spec: the main option, then every other that is not at its default."""
        return self.spec_without()

    def spec_without(self, *hidden: str) -> str:
        fields = type(self).model_fields
        written = self._written()
        options = []
        for name in sorted(written, key=self._rank):
            value = getattr(self, name)
            # The default of an option that names a component is a spec.
            is_default = fields[name].default == getattr(value, "spec", value)
            if name in hidden or written[name] is None or (is_default and name != self.main):
                continue
            key = "" if name == self.main and self.main_is_bare else f"{name}="
            options.append(key + _format(_masked(name, written[name])))
        return f"{self.head}:{','.join(options)}" if options else self.head

    def identity(self, *ignored: str) -> str:
        """A key of everything that decides what this component does, defaults included."""
        options = {
            name: value.identity() if isinstance(value, Component) else value
            for name, value in self._written().items()
            if name not in ignored
        }
        return key_of(self.keyword, self.version, options)

    def _rank(self, option: str) -> int:
        return option != self.main

    def _written(self) -> Mapping[str, Any]:
        """Each option as a JSON value, or as the component that it names.

        Fields declared with `exclude=True` are left out.
        """
        nested = {name: value for name, value in self if isinstance(value, Component)}
        plain = self.model_dump(mode="json", exclude=set(nested))
        merged = plain | nested
        return {name: merged[name] for name in type(self).model_fields if name in merged}


def _masked(name: str, value: object) -> object:
    if isinstance(value, dict):
        return {key: _masked(key, inner) for key, inner in value.items()}
    if not isinstance(value, str):
        return value
    return secrets.MASK if secrets.is_secret(name) else secrets.without_url_password(value)


def _format(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace("e+", "e")
    text = value.spec if isinstance(value, Component) else str(value)
    if text and text == text.strip() and " " not in text and _NEEDS_BRACKETS.isdisjoint(text):
        return text
    return f"[{text if _balanced(text) else _escaped(text)}]"


def _balanced(text: str) -> bool:
    depth = 0
    for character in text:
        depth += (character == "[") - (character == "]")
        if depth < 0:
            return False
    return depth == 0 and "\\" not in text


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
