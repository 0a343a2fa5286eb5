import gc
import shutil
import socket

import pytest
from docs.stand_ins import write_stand_ins
from support.mock_server import MockServer


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory, tiny_vlm, shapes_file):
    """Holds the folder `work`, and beside it what examples reach by `..`."""
    folder = tmp_path_factory.mktemp("stand_ins")
    write_stand_ins(folder / "work", tiny_vlm, shapes_file)
    return folder


@pytest.fixture(autouse=True)
def quick_collections():
    """A run collects garbage when it drops a model. Spare it the objects of all earlier tests."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def working_folder(stand_ins, tmp_path, monkeypatch):
    shutil.copytree(stand_ins, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.syspath_prepend(tmp_path / "work")  # So that what --plugin adds is undone.


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A mock that answers and judges. It is OpenAI too, and all that an example can reach."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    strays = []

    def guard(owner, name, address_of):
        original = getattr(owner, name)

        def guarded(*arguments, **options):
            if (address := address_of(*arguments)) != mock.server_address:
                strays.append(address)
                raise OSError(f"An example tried to reach {address}.")
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, guarded)

    def reply(received):
        if received.images:
            return "red"
        is_wrong_trial = "on the sofa?" in received.text and '"A cat."' not in received.text
        return "INCORRECT" if is_wrong_trial else "CORRECT"

    with MockServer(reply) as mock:
        monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
        guard(socket, "getaddrinfo", lambda host, port, *_: (host, port))
        guard(socket.socket, "connect", lambda _, address: address)
        yield mock
    assert not strays
