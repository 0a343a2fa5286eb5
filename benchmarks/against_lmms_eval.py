"""Clean answers: `eyechart run` beside lmms-eval, each timed as a whole command.

python -m venv PEER && PEER/bin/pip install lmms-eval "filelock<3.21"
python benchmarks/against_lmms_eval.py PEER/bin/python [--questions 32] [--precision fp32]

lmms-eval has no wrapper for SmolVLM. Its `lfm2_5_vl` wrapper is a general one, which takes a dtype.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from speed_setup import MODEL, VQA, every_row, stopwatch
from transformers import AutoModelForImageTextToText, AutoProcessor

import eyechart
from eyechart.core.samples import SHORT_ANSWER
from eyechart.runtime.loading import quiet

DTYPES = {"fp32": "float32", "bf16": "bfloat16"}
TASK = """
task: photos
dataset_path: json
dataset_kwargs: {{data_files: {{test: rows.jsonl}}}}
test_split: test
output_type: generate_until
doc_to_visual: !function photos.visual
doc_to_text: {prompt}
doc_to_target: answer
generation_kwargs: {{max_new_tokens: 16, temperature: 0}}
metric_list: [{{metric: exact_match, aggregation: mean, higher_is_better: true}}]
"""
VISUAL = """
from PIL import Image

def visual(row):
    return [Image.open(row["image"]).convert("RGB")]
"""


@quiet()
def prepare(folder, data, questions):
    """lmms-eval has no option for tiles, so both sides get a copy of the model without them."""
    AutoModelForImageTextToText.from_pretrained(MODEL).save_pretrained(folder / "model")
    AutoProcessor.from_pretrained(MODEL, do_image_splitting=False).save_pretrained(folder / "model")
    with (folder / "rows.jsonl").open("w") as file:
        for row in every_row(data)[:questions]:
            kept = {name: row[name] for name in ("id", "image", "question")}
            print(json.dumps(kept | {"answer": row["answers"][0]}), file=file)
    (folder / "tasks").mkdir()
    prompt = json.dumps("{{question}}" + SHORT_ANSWER)
    (folder / "tasks" / "photos.yaml").write_text(TASK.format(prompt=prompt))
    (folder / "tasks" / "photos.py").write_text(VISUAL)


def commands(peer, precision):
    ours = "run --model ./model --device cpu --data rows.jsonl:max_new_tokens=16 --out ours"
    theirs = (
        f"--model lfm2_5_vl --model_args pretrained=model,device=cpu,dtype={DTYPES[precision]} "
        "--include_path tasks --tasks photos --batch_size 8 --log_samples --output_path theirs"
    )
    return {
        "eyechart": [sys.executable, "-m", "eyechart", *ours.split(), "--precision", precision],
        "lmms-eval": [peer.absolute(), "-m", "lmms_eval", *theirs.split()],
    }


def agreement(folder):
    rows = every_row(folder / "rows.jsonl")
    ours = eyechart.load(folder / "ours").records().set_index("sample")["answer"]
    (log,) = (folder / "theirs").rglob("*samples*.jsonl")
    same = sum(
        entry["filtered_resps"].strip() == ours[rows[entry["doc_id"]]["id"]]
        for entry in map(json.loads, log.read_text().splitlines())
    )
    return f"same answers {same}/{len(rows)}, on {len({row['image'] for row in rows})} images"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="a Python that has lmms-eval")
    parser.add_argument("--data", type=Path, default=VQA)
    parser.add_argument("--questions", type=int, default=32)
    parser.add_argument("--precision", default="fp32", choices=DTYPES)
    options, seconds = parser.parse_args(), {}
    with TemporaryDirectory() as scratch:
        prepare(Path(scratch), options.data, options.questions)
        offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": scratch, "WANDB_MODE": "disabled"}
        for name, command in commands(options.peer, options.precision).items():
            with stopwatch(name, seconds):
                subprocess.run(
                    command, cwd=scratch, env=os.environ | offline, stdout=sys.stderr, check=True
                )
        print(f"{seconds['lmms-eval'] / seconds['eyechart']:.2f}x, {agreement(Path(scratch))}")


if __name__ == "__main__":
    main()
