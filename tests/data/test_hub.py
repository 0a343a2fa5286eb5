"""Against a mock of the hub on the loopback interface."""

import io
import json
import pickle

import datasets
import numpy as np
import pytest
from huggingface_hub import HfFileSystem
from PIL import Image
from support.data_files import load, put, refusal
from support.mock_hub import REPO, mock_hub

import eyechart
from eyechart.core.errors import InputError

ROWS = 120
SPEC = f"hub:{REPO},id=question_id"


def noise(seed):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(90, 90, 3), dtype="u1")).save(
        file, "PNG"
    )
    return file.getvalue()


def stored(seed):
    return {"bytes": noise(seed), "path": None}


def publish(folder, rows, split="validation", **features):
    table = datasets.Dataset.from_list(rows)
    for column, feature in ({"image": datasets.Image()} | features).items():
        table = table.cast_column(column, feature)
    for at in range(2):
        path = put(folder / f"data/{split}-0000{at}-of-00002.parquet", b"")
        table.shard(2, at).to_parquet(path, batch_size=4)
    put(folder / "README.md", "---\nlicense: mit\n---\n")


def questions(count=ROWS, answer="x"):
    return [
        {"question_id": n, "image": stored(n), "question": f"Q{n}?", "answers": [answer] * 10}
        for n in range(count)
    ]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with mock_hub(tmp_path / "repo", tmp_path / "cache", monkeypatch) as server:
        yield server


def go_offline(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def run(spec, out):
    options = {"limit": 2, "progress": False, "report": False}
    results = eyechart.run(model=lambda images, prompt: "x", data=spec, out=out, **options)
    return results.table()[["n", "score"]].values.tolist()


@pytest.mark.parametrize("spec", [SPEC, f"vqav2:repo={REPO}"])
def test_a_small_limit_downloads_little_and_then_works_offline(hub, tmp_path, monkeypatch, spec):
    publish(hub.folder, questions())
    whole = sum(file.stat().st_size for file in hub.folder.glob("data/*"))
    assert run(spec, tmp_path / "online") == [[2, 100]]
    assert sum(hub.sent) < whole / 4
    hub.sent.clear()
    go_offline(monkeypatch)
    assert run(spec, tmp_path / "offline") == [[2, 100]] and not hub.sent
    with pytest.raises(InputError, match="not been downloaded, and HF_HUB_OFFLINE"):
        [sample.image.read() for sample in load(spec).samples]


def test_the_hub_gives_the_samples_of_a_local_copy(hub, caplog):
    rows = [
        {"image": stored(n), "image_2": stored(50) if n % 2 else None, "question": "Q?"}
        | {"images": [stored(60), stored(61)][: n % 3], "answer": n % 2}
        for n in range(10)
    ]
    features = {"image_2": datasets.Image(), "images": datasets.List(datasets.Image())}
    publish(hub.folder, rows, answer=datasets.ClassLabel(names=["cat", "dog"]), **features)

    def seen(spec):
        samples = pickle.loads(pickle.dumps(load(spec).samples))
        return [(s.id, s.answers, [image.read() for image in s.images]) for s in samples]

    remote = seen(f"hub:{REPO}")
    assert remote == seen(f"hub:{hub.folder}") and "id=row" in caplog.text
    assert remote[5][1:] == (("dog",), [noise(5), noise(60), noise(61), noise(50)])
    assert [sample.id for sample in load(f"hub:{REPO},id=row").samples[:2]] == ["1", "2"]


def test_a_new_commit_is_read_and_the_last_one_serves_while_the_hub_is_down(hub):
    publish(hub.folder, questions(4, "old"))
    assert load(SPEC).samples[0].answers[0] == "old"
    publish(hub.folder, questions(4, "new"))
    hub.commit = "b" * 40
    HfFileSystem.clear_instance_cache()
    assert load(SPEC).samples[0].answers[0] == "new"
    hub.shutdown()
    hub.server_close()
    assert load(SPEC).samples[0].answers[0] == "new"


def test_other_formats_work_offline_once_loaded(hub, tmp_path, monkeypatch):
    row = {"id": 1, "image": str(put(tmp_path / "a.png")), "question": "Q?", "answer": "x"}
    put(hub.folder / "test.jsonl", json.dumps(row))
    put(hub.folder / "README.md", "---\nlicense: mit\n---\n")
    online = load(f"hub:{REPO}").samples
    go_offline(monkeypatch)
    assert load(f"hub:{REPO}").samples == online
    assert "not been loaded before" in refusal(f"hub:{REPO},split=train")
