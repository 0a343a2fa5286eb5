import logging
import traceback

import cloudpickle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.colours import Spy, run
from support.mock_server import MockServer, Response, failure

import eyechart
from eyechart.core.errors import EyechartError, InputError
from eyechart.models.served.keys import OPENAI_URL, checked_url, key_for
from eyechart.study.builder import Builder

KEY = "sk-made-up-0123456789"


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "EYECHART_API_KEYS"):
        monkeypatch.delenv(name, raising=False)


def test_a_missing_key_is_found_without_a_request(monkeypatch):
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        Builder().model("openai:gpt-4o").describe()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model = Builder().model("openai:gpt-4o")
    assert model.info.capabilities == {"images"}
    assert model.spec == "openai:gpt-4o"
    assert KEY.encode() not in cloudpickle.dumps(model)


def test_a_judge_without_its_key_is_found_before_any_inference(colours, tmp_path):
    spy = Spy()
    with MockServer(key=KEY) as judge, pytest.raises(EyechartError, match="needs a key"):
        run(model=spy, data=colours, metric=f"judge:model=[{judge.spec}]", out=tmp_path)
    assert not spy.asked


def test_another_server_gets_nothing_from_the_environment(colours, tmp_path, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}\nAuthorization: {KEY}")
    with MockServer() as server:
        monkeypatch.setenv("EYECHART_API_KEYS", f"{server.url}/other-tenant={KEY}")
        run(model=server.spec, data=colours, out=tmp_path)
    assert len(server.received) == 12
    assert KEY not in str(server.received)
    assert "authorization" not in server.received[0].headers


def test_each_server_gets_its_own_key(colours, tmp_path, monkeypatch):
    with MockServer(key=KEY) as default, MockServer(key="second=key") as listed:
        monkeypatch.setenv("OPENAI_BASE_URL", default.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY + "\n")
        monkeypatch.setenv("EYECHART_API_KEYS", f"http://127.0.0.1:1=x {listed.url}/=second=key")
        assert Builder().model("openai:mock").spec == default.spec
        results = run(model=[default.spec, listed.spec], data=colours, out=tmp_path)
    assert (results.errors, len(default.received), len(listed.received)) == (0, 12, 12)
    assert key_for(OPENAI_URL) == ""


@pytest.mark.parametrize("status", [302, 307, 308])
def test_a_redirect_is_not_followed(status, colours, tmp_path, monkeypatch):
    with MockServer() as elsewhere:
        moved = Response(b"", status, {"location": f"{elsewhere.url}/chat/completions"})
        with MockServer(lambda _: moved) as server, pytest.raises(EyechartError, match="redirect"):
            monkeypatch.setenv("EYECHART_API_KEYS", f"{server.url}={KEY}")
            run(model=server.spec, data=colours, out=tmp_path)
    assert not elsewhere.received


def test_a_key_that_the_server_echoes_is_stored_and_logged_nowhere(
    colours, tmp_path, monkeypatch, caplog
):
    def echo(received):
        said = received.headers["authorization"]
        responses = [
            said,
            failure(400, said),
            Response(said.encode()),
            failure(400, "x" * 285 + said),
        ]
        return responses[received.images[0].width % 4]

    caplog.set_level(logging.DEBUG)
    with MockServer(echo) as server:
        monkeypatch.setenv("EYECHART_API_KEYS", f"{server.url}={KEY}")
        results = eyechart.run(model=server.spec, data=colours, out=tmp_path, progress=False)
    assert results.errors == 9
    assert set(results.records().answer.dropna()) == {"Bearer ***"}
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert KEY[:7].encode() not in stored
    assert KEY[:7] not in caplog.text


def test_a_rejected_key_is_not_in_the_traceback(colours, tmp_path, monkeypatch):
    with MockServer(key="another") as server, pytest.raises(EyechartError) as raised:
        monkeypatch.setenv("EYECHART_API_KEYS", f"{server.url}={KEY}")
        run(model=server.spec, data=colours, out=tmp_path)
    assert "rejected the key" in str(raised.value)
    assert KEY not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "option",
    [
        f"base_url=http://user:{KEY}@127.0.0.1:1/v1",
        f"base_url=http://127.0.0.1:1/v1?key={KEY}",
        f"base_url=file:///{KEY}",
        f"base_url=127.0.0.1:1/{KEY}",
        f"api_key={KEY}",
        "key_env=HF_TOKEN",
    ],
)
def test_a_spec_cannot_hold_or_name_a_secret(option):
    with pytest.raises(InputError) as raised:
        Builder().model(f"openai:mock,{option}")
    assert KEY not in str(raised.value)


def test_a_secret_among_the_extra_fields_is_never_stored(colours, tmp_path):
    secret, path = "made-up-upstream-secret", tmp_path / "extra.json"
    path.write_text(f'{{"upstream": {{"api_key": "{secret}"}}}}')
    with MockServer(lambda received: received.body["upstream"]["api_key"]) as server:
        with pytest.raises(InputError, match="in a file") as raised:
            run(model=f"{server.spec},extra=[{path.read_text()}]", data=colours, out=tmp_path / "a")
        run(model=f"{server.spec},extra={path}", data=colours, out=tmp_path / "b")
    assert len(server.received) == 12
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("[ab]/**/*") if file.is_file())
    assert secret not in str(raised.value) and secret.encode() not in stored


@pytest.mark.parametrize("value", [KEY, f"{KEY}=x", f"http://127.0.0.1:1={KEY}é"])
def test_a_badly_written_key_list_is_refused_without_repeating_it(value, monkeypatch):
    monkeypatch.setenv("EYECHART_API_KEYS", value)
    with pytest.raises(InputError, match="EYECHART_API_KEYS") as raised:
        key_for("http://127.0.0.1:1")
    assert KEY not in str(raised.value)


@given(st.from_regex(r"https?://[a-cA-C.]{1,5}(:[1-9]{1,4})?(/[a-cA-C]{0,2}){0,3}", fullmatch=True))
def test_the_canonical_url_is_stable(url):
    assert checked_url(checked_url(url)) == checked_url(url) == checked_url(url + "/")
