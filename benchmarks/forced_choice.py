"""`forced_choice` beside `direct`, on VQA questions: half yes or no, half given four options."""

import json
import random
import tempfile
from collections import Counter

from attacks_setup import parser

import eyechart


def questions(path, count):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    usual = [Counter(row["answers"]).most_common(1)[0][0] for row in rows]
    others, seeded = sorted(set(usual) - {"yes", "no"}), random.Random(0)
    by_kind = {"yes or no": [], "options": []}
    for row, answer in zip(rows, usual, strict=True):
        asked = {"image": str(path.parent / row["image"]), "question": row["question"]}
        kind = "options" if answer in others else "yes or no"
        if kind == "options":
            options = [answer, *seeded.sample([one for one in others if one != answer], 3)]
            asked["options"] = seeded.sample(options, 4)
        by_kind[kind].append(asked | {"answer": answer, "kind": kind})
    return [row for own in by_kind.values() for row in own[: count // 2]]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--questions", type=int, default=40)
    arguments.set_defaults(model="HuggingFaceTB/SmolVLM-256M-Instruct:tiles=off")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = eyechart.run(
            model=options.model,
            data=questions(options.data, options.questions),
            strategy=["direct", "forced_choice"],
            metric="match",
            out=folder,
            progress=False,
            report=False,
        )
        print(results.table(by="kind")[["kind", "strategy", "n", "errors", "score"]])
        records = results.records()
    print(records.pivot(index="sample", columns="strategy", values="answer").to_string())
    read = records.pivot(index="sample", columns="strategy", values="read").map(str.casefold)
    print(f"The same answer: {(read['direct'] == read['forced_choice']).sum()} of {len(read)}")


if __name__ == "__main__":
    main()
