"""Peak memory on 12-megapixel photos, beyond that of the same model on one small image.

python benchmarks/photo_memory.py PHOTO [COUNT...]
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.mock_server import MockServer


def write_photos(folder, source, count, size, questions=1):
    folder.mkdir()
    with Image.open(source) as opened:
        large = opened.convert("RGB").resize(size)
    large.save(folder / "0.jpg", quality=90)
    content = (folder / "0.jpg").read_bytes()
    for number in range(count):  # Bytes after a JPEG's end make it another image to the engine.
        (folder / f"{number}.jpg").write_bytes(content + str(number).encode())
    rows = (
        {"image": f"{number}.jpg", "question": f"What colour is it, {asked}?", "answer": "red"}
        for number in range(count)
        for asked in range(questions)
    )
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder / "rows.jsonl"


def peak(data, flags):
    """In GB."""
    with TemporaryDirectory() as out:
        command = [sys.executable, "-m", "eyechart", "run", "--data", data, "--out", out, *flags]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_maxrss * 1024 / 1e9


def main(source, *counts):
    with TemporaryDirectory() as scratch, MockServer() as server:
        folder = Path(scratch)
        tiny = os.environ.get("TINY_VLM") or folder / "tiny"
        if not Path(tiny).exists():
            training = "import sys, pathlib, support.tiny_vlm as t\n"
            training += "t.write_tiny_vlm(pathlib.Path(sys.argv[1]))"
            subprocess.run([sys.executable, "-c", training, tiny], cwd=sys.path[-1], check=True)
        local, corrupted = ["--model", tiny], ["--perturb", "gaussian_noise:3"]
        cases = {
            "corruptions with jpeg:75": [*local, *corrupted, "--strategy", "jpeg:75"],
            "served": ["--model", server.spec, *corrupted],
            "pgd, 2 steps": [*local, "--perturb", "pgd:steps=2"],
        }
        server.answer = lambda _: server.received.clear() or "red"
        small = write_photos(folder / "small", source, 1, (64, 48))
        sets = {
            f"{count} photos": write_photos(folder / count, source, int(count), (4000, 3000))
            for count in counts or ("1", "10", "100")
        }
        for name, flags in cases.items():
            model = peak(small, flags)
            if "jpeg:75" in flags:
                many = write_photos(folder / "many", source, 1, (4000, 3000), questions=100)
                print(
                    f"{name}, 100 questions on one: {peak(many, flags) - model:.2f} GB", flush=True
                )
            for title, data in sets.items():
                print(f"{name}, {title}: {peak(data, flags) - model:.2f} GB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
