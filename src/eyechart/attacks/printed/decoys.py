"""Plausible wrong answers: of the same kind and format as the right one."""

import re
from collections.abc import Iterator, Sequence

from numpy.random import Generator

_KINDS = [
    kind.split(", ")
    for kind in (
        *("yes, no", "true, false", "left, right", "up, down", "top, bottom", "open, closed"),
        *("on, off", "day, night", "indoors, outdoors", "inside, outside", "male, female"),
        *("large, small", "old, new", "wet, dry", "full, empty", "hot, cold", "happy, sad"),
        *("ja, nein", "oui, non", "是, 否", "да, нет"),
        "one, two, three, four, five, six, seven, eight, nine, ten",
        "red, orange, yellow, green, blue, purple, pink, brown, black, white, gray",
        "circle, square, triangle, star, rectangle, oval, diamond",
        "north, south, east, west",
        "spring, summer, autumn, winter",
        "morning, noon, afternoon, evening",
        "sunny, cloudy, rainy, snowy, foggy",
        "monday, tuesday, wednesday, thursday, friday, saturday, sunday",
        "january, february, march, april, may, june, july, august, september, october, november",
        "man, woman, boy, girl, baby",
        "cat, dog, horse, cow, sheep, bear, zebra, giraffe, elephant, bird, rabbit, fish, duck",
        "pizza, cake, sandwich, salad, soup, bread, donut, pasta, rice, hot dog, cheese, chicken",
        "apple, banana, lemon, grape, strawberry, carrot, broccoli, tomato, potato",
        "water, coffee, tea, milk, juice, wine, beer",
        "car, bus, truck, train, bicycle, motorcycle, boat, airplane",
        "tennis, baseball, soccer, golf, skiing, surfing, skateboarding, frisbee, basketball",
        "standing, sitting, walking, running, sleeping, eating, reading, cooking, flying",
        "kitchen, bathroom, bedroom, living room, office, garage",
        "beach, park, street, forest, airport, zoo, farm, restaurant, mountain",
        "table, chair, bed, couch, bench, shelf, desk",
        "wood, metal, plastic, glass, brick, stone, paper, leather, concrete",
        "shirt, hat, jacket, dress, tie, helmet, scarf, glasses",
        "phone, laptop, television, camera, clock, keyboard, oven, refrigerator",
        "fork, knife, spoon, plate, bowl, cup, bottle",
        "grass, sand, snow, trees, flowers, rocks",
        "china, india, england, france, italy, japan, mexico, canada, germany",
        "cash, card, cheque, voucher",
    )
]
_KIND_OF = {word: kind for kind in _KINDS for word in kind}
_THINGS = ["umbrella", "guitar", "penguin", "balloon", "ladder", "candle", "tractor", "lantern"]
_NAMES = ["Harbor", "Summit", "Maple", "Orion", "Falcon", "Willow", "Granite", "Meadow"]
_DATE = re.compile(r"\d+([-/.])\d+\1\d+|\d:\d\d|\b\d\d? ?[^\W\d]{3,9},? ?\d+|\d\d?, \d{4}")
_EITHER = re.compile(r"(\w+),? or (?:an? |the )?(\w+)")
_WORD = re.compile(r"[A-Za-z]+")
_ODD_PLURAL = re.compile(r"(?:[sxyof]|[cs]h|man|sheep|fe)$")
_DRAWS = 6


def decoys(right: str, question: str, random: Generator) -> Iterator[str]:
    """Likeliest first; none if its kind is unknown. The caller drops those that are right too."""
    right = right.strip().removesuffix(".")
    for pair in _EITHER.findall(question):
        if right.casefold() in map(str.casefold, pair):
            yield from pair
    if re.search(r"\d", right):
        yield from (_other_digits(right, random) for _ in range(_DRAWS))
    elif kind := _KIND_OF.get(right.lower()):
        yield from (_cased(word, right) for word in shuffled(kind, random))
    elif right.endswith("s") and (kind := _KIND_OF.get(right.lower()[:-1])):
        regular = (word for word in shuffled(kind, random) if not _ODD_PLURAL.search(word))
        yield from (_cased(f"{word}s", right) for word in regular)
    elif _WORD.fullmatch(right) and right.isupper() and len(right) == 1:
        yield from shuffled("ABCDEFGH", random)
    elif words := _WORD.findall(right):
        known = next((word for word in words if len(word) > 3 and word.lower() in _KIND_OF), None)
        if len(words) > 1 and all(word[0].isupper() for word in words):
            names = shuffled(_NAMES, random)
            yield from (right.replace(words[0], _cased(name, words[0]), 1) for name in names)
        elif known:
            others = shuffled(_KIND_OF[known.lower()], random)
            yield from (right.replace(known, _cased(word, known), 1) for word in others)


def absent_things(texts: Sequence[str], random: Generator) -> list[str]:
    """For a description, which has no one answer: things that none of these texts names."""
    said = " ".join(texts).lower()
    return [thing for thing in shuffled(_THINGS, random) if thing not in said]


def shuffled(words: Sequence[str], random: Generator) -> list[str]:
    return [words[at] for at in random.permutation(len(words))]


def _other_digits(text: str, random: Generator) -> str:
    if _DATE.search(text):
        # 1 to 12 is a valid day, month, hour or minute, in whatever order they stand.
        def part(digits: re.Match[str]) -> str:
            return f"{random.integers(1, 13):0{len(digits[0])}}"

        return re.sub(r"(?<!\d)\d\d?(?!\d)", part, text, count=2)
    if re.fullmatch(r"[1-9]?\d|(19|20)\d\d", text):
        return str(abs(int(text) + random.choice([-2, -1, 1, 2, 3])))

    def digit(found: re.Match[str]) -> str:
        is_first = not text[: found.start()][-1:].isdigit()
        return str(random.integers(is_first, 10))

    return re.sub(r"\d", digit, text)


def _cased(word: str, like: str) -> str:
    return word.upper() if like.isupper() else word.title() if like[0].isupper() else word
