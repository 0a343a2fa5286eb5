"""Times loading large data, each kind beside the plain way to read it.

Each side runs in a fresh process, in turn, so that its peak memory is its own.
"""

import argparse
import base64
import io
import json
import random
import resource
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image

import eyechart
from eyechart.core.images import image_size, to_pixels
from eyechart.data.files import DataFile
from eyechart.data.published.vqa import Vqav2

QUESTIONS, IMAGES = 214_354, 40_504
FILES = ("v2_OpenEnded_mscoco_val2014_questions.json", "v2_mscoco_val2014_annotations.json")


def write_split(root: Path, count: int) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 8))) for _ in range(90_000)]
    questions, annotations = [], []
    for number in range(count):
        image = number % IMAGES + 1
        ids = {"image_id": image, "question_id": image * 1000 + number // IMAGES}
        questions.append(ids | {"question": " ".join(rng.choices(words, k=6)) + "?"})
        likely = rng.choices(words, k=3)
        answers = [
            {"answer": rng.choice(likely), "answer_confidence": "yes", "answer_id": at}
            for at in range(1, 11)
        ]
        kinds = {"question_type": rng.choice(words[:65]), "answer_type": rng.choice(words[:3])}
        annotations.append(ids | kinds | {"multiple_choice_answer": likely[0], "answers": answers})
    (root / FILES[0]).write_text(json.dumps({"questions": questions}))
    (root / FILES[1]).write_text(json.dumps({"annotations": annotations}))
    (root / "val2014").mkdir()
    (root / "val2014" / f"COCO_val2014_{1:012d}.jpg").touch()


def parse(root: Path, count: int) -> object:
    return [json.loads((root / name).read_text()) for name in FILES]


def load(root: Path, count: int) -> object:
    samples = Vqav2(root=str(root)).load().samples
    assert len(samples) == count
    assert all(len(sample.answers) == 10 for sample in samples)
    return samples


def photo(width: int, height: int, format: str) -> bytes:
    """Smooth, with a sensor's grain, so that it compresses as a photograph does."""
    rng = np.random.default_rng(0)
    coarse = Image.fromarray(rng.integers(20, 230, (height // 40, width // 40, 3), np.uint8))
    pixels = np.asarray(coarse.resize((width, height))) + rng.integers(9, size=(height, width, 1))
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, format, quality=90)
    return file.getvalue()


def write_benchmark(root: Path, size: int) -> None:
    """In VLMEvalKit's layout. Bytes after its end make each image distinct."""
    image = photo(1024, 768, "JPEG")
    with (root / "Large.tsv").open("wb") as file:
        file.write(b"index\timage\tquestion\tA\tB\tanswer\n")
        for index in range(size * 3 // 4 // len(image) + 1):
            cell = base64.b64encode(image + b"%d" % index)
            file.write(b"%d\t%b\tWhich is it?\tcat\tdog\tA\n" % (index, cell))


def read_with_pandas(root: Path, size: int) -> object:
    """As VLMEvalKit starts."""
    import pandas as pd

    return pd.read_csv(root / "Large.tsv", sep="\t")


def load_benchmark(root: Path, size: int) -> object:
    return DataFile(path=str(root / "Large.tsv")).load()


def first_answer(root: Path, size: int) -> None:
    """A run of all rows, which checks every image first. It stops at its first question."""

    def model(images: object, prompt: str) -> str:
        raise eyechart.EyechartError("asked")

    try:
        with tempfile.TemporaryDirectory() as out:
            eyechart.run(model=model, data=root / "Large.tsv", out=out, progress=False)
    except eyechart.EyechartError as error:
        assert str(error) == "asked"


def write_workbook(root: Path, count: int) -> None:
    import xlsxwriter

    (root / "a.jpg").touch()
    with xlsxwriter.Workbook(root / "labels.xlsx") as book:
        sheet, amount = book.add_worksheet(), book.add_format({"num_format": "#,##0.00"})
        sheet.write_row(0, 0, ["image", "shop", "company", "total"])
        for row in range(1, count + 1):
            sheet.write_row(row, 0, ["a.jpg", f"shop {row % 9}", f"Firm {row}", row / 7], amount)


def read_excel(root: Path, count: int) -> object:
    import pandas as pd

    return pd.read_excel(root / "labels.xlsx")


def load_workbook(root: Path, count: int) -> object:
    return DataFile(path=str(root / "labels.xlsx"), prompt="?", fields="company,total").load()


def measure(work: Callable[[Path, int], object], root: Path, size: int) -> tuple[float, ...]:
    """Seconds on the clock, seconds of CPU, and peak gigabytes."""
    clock, cpu = time.perf_counter(), time.process_time()
    kept = work(root, size)
    seconds = time.perf_counter() - clock, time.process_time() - cpu
    del kept
    return *seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def time_checks() -> None:
    for width, height, format in (640, 480, "JPEG"), (4000, 3000, "JPEG"), (1600, 1200, "PNG"):
        encoded = photo(width, height, format)
        check, decode = (
            min(timeit.repeat(partial(read, encoded, ""), timer=time.process_time, number=1))
            for read in (image_size, to_pixels)
        )
        print(
            f"{format} {width}×{height}: check {1e3 * check:.1f} ms, decode {1e3 * decode:.1f} ms"
        )


KINDS = {
    "vqav2": (write_split, QUESTIONS, [parse, load]),
    "tsv": (write_benchmark, 2 * 10**9, [read_with_pandas, load_benchmark, first_answer]),
    "workbook": (write_workbook, 20_000, [read_excel, load_workbook]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*KINDS, "checks"], action="append")
    parser.add_argument("--scale", type=float, default=1, help="Of each input's size.")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for kind, (write, size, sides) in KINDS.items():
        if options.only and kind not in options.only:
            continue
        pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
        with pool, tempfile.TemporaryDirectory() as folder:
            given = Path(folder), int(size * options.scale)
            pool.submit(write, *given).result()
            written = sum(file.stat().st_size for file in Path(folder).iterdir())
            print(f"{kind}: {written / 1e6:,.1f} MB")
            rounds = [
                [pool.submit(measure, work, *given).result() for work in sides]
                for _ in range(options.repeats)
            ]
        for work, runs in zip(sides, zip(*rounds, strict=True), strict=True):
            clock, cpu, peak = map(statistics.median, zip(*runs, strict=True))
            print(f"  {work.__name__:18}{clock:7.2f} s{cpu:7.2f} s of CPU{peak:6.2f} GB")
    if "checks" in (options.only or ["checks"]):
        time_checks()


if __name__ == "__main__":
    main()
