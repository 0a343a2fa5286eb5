"""A hub on the loopback interface, which serves one folder as a data set and counts the bytes."""

import hashlib
import json
import re
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

REPO = "owner/pets"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        path = unquote(url.path)
        if found := re.fullmatch(rf"/datasets/{REPO}/resolve/\w+/(.+)", path):
            return self.file(hub.folder / found[1])
        if found := re.fullmatch(rf"/api/datasets/{REPO}/tree/\w+/?(.*)", path):
            if not (folder := hub.folder / found[1]).is_dir():
                return self.missing()
            deep = "recursive=true" in url.query.lower()
            return self.entries(folder.rglob("*") if deep else folder.glob("*"))
        if "/paths-info/" in path:
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            return self.entries(hub.folder / name for name in parse_qs(body)["paths"])
        if re.fullmatch(rf"/api/datasets/{REPO}(/revision/\w+)?", path):
            return self.send(json.dumps({"id": REPO, "sha": hub.commit}).encode())
        return self.missing()

    do_HEAD = do_POST = do_GET

    def entries(self, paths):
        listed = [
            {"type": "file" if path.is_file() else "directory", "oid": self.server.commit}
            | {"path": str(path.relative_to(self.server.folder)), "size": path.stat().st_size}
            for path in sorted(paths)
            if path.exists()
        ]
        self.send(json.dumps(listed).encode())

    def file(self, path):
        if not path.is_file():
            return self.missing()
        content = path.read_bytes()
        headers = {"ETag": f'"{hashlib.sha1(content).hexdigest()}"'}
        if not (part := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            return self.send(content, 200, headers)
        return self.send(content[int(part[1]) : int(part[2]) + 1], 206, headers)

    def missing(self):
        self.send(b"", 404, {"X-Error-Code": "EntryNotFound"})

    def send(self, content, status=200, headers=None):
        self.send_response(status)
        own = {"Content-Length": len(content), "X-Repo-Commit": self.server.commit}
        for name, value in (own | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.server.sent.append(len(content))
            self.wfile.write(content)


@contextmanager
def mock_hub(folder, cache, monkeypatch):
    """`datasets` and `huggingface_hub` reach this server, and nothing else."""
    import datasets
    from huggingface_hub import HfFileSystem, constants

    hub = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    hub.folder, hub.commit, hub.sent = folder, "a" * 40, []
    address = f"http://127.0.0.1:{hub.server_port}"
    resolve = socket.getaddrinfo

    def only_this_server(host, port, *more, **options):
        assert (host, port) == hub.server_address, f"{host}:{port} is not the mock hub"
        return resolve(host, port, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_this_server)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    for module, name, value in [
        (constants, "ENDPOINT", address),
        (
            constants,
            "HUGGINGFACE_CO_URL_TEMPLATE",
            address + "/{repo_id}/resolve/{revision}/{filename}",
        ),
        (constants, "HF_HUB_CACHE", str(cache / "hub")),
        (constants, "HF_HUB_OFFLINE", False),
        (constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True),
        (constants, "HF_HUB_DISABLE_TELEMETRY", True),
        (datasets.config, "HF_ENDPOINT", address),
        (datasets.config, "HF_DATASETS_CACHE", cache / "datasets"),
        (datasets.config, "HF_HUB_OFFLINE", False),
        (datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False),
        (datasets.config, "USE_PARQUET_EXPORT", False),
    ]:
        monkeypatch.setattr(module, name, value)
    HfFileSystem.clear_instance_cache()
    threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield hub
    finally:
        hub.shutdown()
        hub.server_close()
        HfFileSystem.clear_instance_cache()
