"""Served models: rates and memory against a mock server, and a real server against local weights.

python benchmarks/served.py [rate | limited | outage | memory | real]
"""

import argparse
import itertools
import math
import multiprocessing
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2

import eyechart

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
CONCURRENCY = 32
ALLOWED = 10
HINTS = {
    "none": lambda wait: {"cache-control": "no-store"},
    "seconds": lambda wait: {"retry-after": str(math.ceil(wait))},
    "ms": lambda wait: {"retry-after-ms": str(math.ceil(wait * 1000))},
}
NOISES = ["gaussian_noise:1-5", "impulse_noise:1-5", "contrast:1-5"]


def serve_mock(pipe, latency, kind=None, hint=None, down=(0, 0)):
    """Sends its spec, and at the end the times of the accepted requests and what else it saw."""
    from support.mock_server import MockServer, failure
    from support.rate_limits import LIMITS

    limit, lock = LIMITS[kind](ALLOWED) if kind else lambda now: 0, threading.Lock()
    accepted, sizes, first = [], [], []

    def answer(received):
        server.received.clear()
        sizes.append(int(received.headers["content-length"]))
        with lock:
            first.append(first[0] if first else time.monotonic())
            now = time.monotonic() - first[0]
            wait = down[1] - now if down[0] <= now < down[1] else limit(now)
        if wait:
            return failure(429, "Rate limit reached.", HINTS[hint](wait))
        accepted.append(now)
        time.sleep(latency)
        return "yes"

    with MockServer(answer) as server:
        pipe.send(server.spec)
        pipe.recv()
        pipe.send((accepted, sizes))


def against_mock(folder, server, options="", **study):
    """A whole `eyechart.run`: its records, seconds, accepted times and the requests' sizes."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve_mock, args=(theirs,), kwargs=server, daemon=True).start()
    model, started = ours.recv() + options, time.perf_counter()
    out = tempfile.mkdtemp(dir=folder)
    results = eyechart.run(model=model, out=out, progress=False, report=False, **study)
    seconds = time.perf_counter() - started
    ours.send("stop")
    assert results.errors == 0
    return len(results.records()), seconds, *ours.recv()


def rate(options, folder):
    """Reading, corrupting, encoding, asking, scoring and storing, without a limit."""
    print(f"{CONCURRENCY} concurrent requests\nlatency  requests  per second  ideal  share")
    against_mock(folder, {"latency": 0}, data=options.data, limit=1)  # Imports are not timed.
    for latency in options.latency:
        server, places = {"latency": latency}, f",concurrency={CONCURRENCY}"
        count, seconds, *_ = against_mock(folder, server, places, data=options.data, perturb=NOISES)
        speed, ideal = count / seconds, CONCURRENCY / latency
        print(f"{latency:5g} s  {count:8}  {speed:10.1f}  {ideal:5g}  {speed / ideal:5.0%}")


def limited(options, folder):
    """Default options. Shares are of the whole run, and from the first request to the last."""
    from support.colours import write_colours
    from support.rate_limits import LIMITS

    data = write_colours(folder, 600)
    against_mock(folder, {"latency": 0}, data=data, limit=1)
    print(f"{ALLOWED} a second allowed\nlimit           Retry-After  records  refused  run  asking")
    for kind, hint in itertools.product(LIMITS, options.hint):
        server = {"latency": 0.3, "kind": kind, "hint": hint}
        count, seconds, accepted, sizes = against_mock(folder, server, data=data)
        refused, share = len(sizes) - len(accepted), count / seconds / ALLOWED
        asking = (count - 1) / accepted[-1] / ALLOWED
        print(f"{kind:15} {hint:12} {count:7}  {refused:7} {share:4.0%}  {asking:6.0%}", flush=True)


def outage(options, folder):
    """A minute of 429s without Retry-After, from the tenth second on."""
    from support.colours import write_colours

    server = {"latency": 0.3, "kind": "token bucket", "hint": "none", "down": (10, 70)}
    count, seconds, accepted, sizes = against_mock(folder, server, data=write_colours(folder, 600))
    share = sum(moment >= 70 for moment in accepted) / (accepted[-1] - 70) / ALLOWED
    print(f"{count} records in {seconds:.0f} s, {len(sizes) - len(accepted)} requests refused")
    print(f"After the outage: {share:.0%} of the allowed rate")


def write_photos(folder, count):
    import numpy as np
    from PIL import Image
    from support.colours import write_rows

    for number in range(count):
        coarse = np.random.default_rng(number).integers(0, 256, (300, 400, 3), np.uint8)
        Image.fromarray(coarse).resize((4000, 3000)).save(folder / f"{number}.jpg")
    rows = [{"image": f"{n}.jpg", "question": "Is it?", "answer": "yes"} for n in range(count)]
    write_rows(folder / "photos.jsonl", rows)


def peak_memory(folder, count):
    study = {"data": folder / "photos.jsonl", "limit": count, "perturb": "gaussian_noise:5"}
    *_, sizes = against_mock(folder, {"latency": 0.5}, **study)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{count:6}  {peak:4.2f} GB  {max(sizes) / 1e6:12.2f} MB", flush=True)


def memory(options, folder):
    """Photos of 12 megapixels, clean and noisy. Each count has a process of its own."""
    print("photos  peak     largest request", flush=True)
    for work, count in (write_photos, 100), (peak_memory, 1), (peak_memory, 10), (peak_memory, 100):
        process = multiprocessing.Process(target=work, args=(folder, count))
        process.start()
        process.join()


def one_tile_copy(folder):
    """SmolVLM with image splitting off: a server has no `tiles=off`, and 17 tiles are slow."""
    from transformers import AutoModelForImageTextToText, AutoProcessor

    AutoProcessor.from_pretrained(SMOLVLM, do_image_splitting=False).save_pretrained(folder)
    AutoModelForImageTextToText.from_pretrained(SMOLVLM).save_pretrained(folder)
    return folder


@contextmanager
def transformers_serve(model):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = shutil.which("transformers", path=Path(sys.executable).parent)
    command = [program, "serve", model, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--device", "cpu", "--dtype", "float32", "--log-level", "warning"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    with subprocess.Popen(command, stdout=sys.stderr, env=offline) as server:
        try:
            wait_until_up(server, f"http://127.0.0.1:{port}/health")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def wait_until_up(server, url):
    for _ in itertools.takewhile(lambda _: server.poll() is None, range(600)):
        try:
            return httpx2.get(url, trust_env=False)
        except httpx2.TransportError:
            time.sleep(1)
    sys.exit("transformers serve did not start.")


def real(options, folder):
    study = {"data": options.data, "perturb": "gaussian_noise:3", "limit": options.limit}
    study |= {"progress": False, "report": False}
    copy = one_tile_copy(folder / "smolvlm")
    with transformers_serve(copy) as url:
        model = f"openai:{copy},base_url={url},concurrency=1"
        served = eyechart.run(model=model, out=folder / "served", **study).records()
    model = f"{SMOLVLM}:tiles=off"
    local = eyechart.run(model=model, precision="fp32", out=folder / "local", **study).records()
    both = served.merge(local, on=["sample", "perturbation"], suffixes=("_served", "_local"))
    print(both[["sample", "perturbation", "answer_served", "answer_local"]].to_string(index=False))
    for column in ("answer", "input_tokens"):
        same = (both[f"{column}_served"] == both[f"{column}_local"]).sum()
        print(f"Equal {column}: {same} of {len(both)}")


def main():
    parts = (memory, rate, limited, outage, real)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=[part.__name__ for part in parts])
    parser.add_argument("--hint", nargs="+", choices=HINTS, default=list(HINTS))
    parser.add_argument("--data", default=str(ROOT.parent / "shared/data/vqav2/samples.jsonl"))
    parser.add_argument("--latency", type=float, nargs="+", default=[2, 1, 0.5], help="seconds")
    parser.add_argument("--limit", type=int, default=6, help="questions for the real server")
    options = parser.parse_args()
    for part in parts:
        if options.part in (None, part.__name__):
            with tempfile.TemporaryDirectory() as folder:
                part(options, Path(folder))


if __name__ == "__main__":
    main()
