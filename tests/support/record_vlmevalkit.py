"""Records VLMEvalKit's own prompts and scores for the tests' made-up benchmarks.

pip install --no-deps --target DIR ms-vlmeval==0.0.20 validators tabulate portalocker
PYTHONPATH=DIR:tests python -m support.record_vlmevalkit > tests/data/vlmevalkit.json
"""

import contextlib
import importlib
import importlib.util
import json
import os
import sys
import tempfile
import types
from pathlib import Path
from unittest.mock import MagicMock

from PIL import Image

from support.benchmark_files import BENCHMARKS, write_tsv

CLASSES = {
    "MMBench_DEV_EN": "image_mcq.ImageMCQDataset",
    "MMMU_DEV_VAL": "image_mcq.MMMUDataset",
    "MMStar": "image_mcq.ImageMCQDataset",
    "RealWorldQA": "image_mcq.ImageMCQDataset",
    "POPE": "image_yorn.ImageYORNDataset",
    "ChartQA_TEST": "image_vqa.ImageVQADataset",
    "OCRBench": "image_vqa.OCRBench",
}


def data_set_class(name: str) -> type:
    """Imports the one module, without the models and the packages that only they need."""
    if "vlmeval" not in sys.modules:
        root = Path(importlib.util.find_spec("vlmeval").origin).parent
        for package, folder in ("vlmeval", root), ("vlmeval.dataset", root / "dataset"):
            sys.modules[package] = types.ModuleType(package)
            sys.modules[package].__path__ = [str(folder)]
        sys.modules["vlmeval.api"] = MagicMock()
    module, _, attribute = name.partition(".")
    while True:
        try:
            return getattr(importlib.import_module(f"vlmeval.dataset.{module}"), attribute)
        except ModuleNotFoundError as error:
            sys.modules[error.name] = MagicMock()


def recorded(name: str, folder: Path) -> dict[str, object]:
    import pandas as pd

    path = write_tsv(folder / f"{name}.tsv", BENCHMARKS[name])
    # Its own loader would check the file's hash, and download the real benchmark.
    local = {"load_data": lambda *_: pd.read_csv(path, sep="\t")}
    data = type(name, (data_set_class(CLASSES[name]),), local)(name)
    prompts = [
        [
            part["value"]
            if part["type"] == "text"
            else Image.open(part["value"]).getpixel((0, 0))[0]
            for part in data.build_prompt(at)
            if part["value"]
        ]
        for at in range(len(data))
    ]
    replies = data.data.drop(columns="image").assign(
        prediction=[r["reply"] for r in BENCHMARKS[name]]
    )
    replies.to_excel(folder / f"{name}.xlsx", index=False)
    scores = data.evaluate(str(folder / f"{name}.xlsx"), model="exact_matching", nproc=1)
    overall = scores if isinstance(scores, dict) else scores.iloc[0].to_dict()
    kept = ("Overall", "acc", "precision", "recall", "Final Score")
    return {"prompts": prompts, "scores": {key: overall[key] for key in kept if key in overall}}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        os.environ["LMUData"] = folder  # noqa: SIM112
        found = {name: recorded(name, Path(folder)) for name in BENCHMARKS}
    print(json.dumps(found, indent=1, ensure_ascii=False))


if __name__ == "__main__":
    main()
