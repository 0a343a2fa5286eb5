import pytest
from support.colours import read_colour, read_rows, run, write_rows
from support.command_line import finish, start

import eyechart
from eyechart.core import secrets

KEY = "correct-horse-battery"


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(secrets, "_in_replies", set())
    monkeypatch.setattr(secrets, "_are_answers", set())
    monkeypatch.setattr(secrets, "_in_messages", set())


def assert_nowhere_in(results, *texts):
    results.report()
    files = [file for file in results.folder.rglob("*") if file.is_file()]
    assert {"results.sqlite", "report.html"} <= {file.name for file in files}
    assert not any(KEY.encode() in file.read_bytes() for file in files)
    assert KEY not in "".join([results.render(), str(results.folder), *texts])


@pytest.mark.parametrize("option", ["api_key", "token", "password", "key"])
def test_a_secret_option_is_used_and_never_stored(colours, tmp_path, own_catalog, option):
    source = f"def mine(images, prompt, {option}=''): raise ValueError('bad ' + {option})"
    exec(source, namespace := {"__name__": "mine"})
    eyechart.register("model", "mine", namespace["mine"])
    results = run(model=f"mine:{option}={KEY}", data=colours, out=tmp_path / "run")
    assert set(results.records()["error"]) == {"ValueError: bad ***"}
    assert_nowhere_in(results)


def test_a_secret_option_of_a_range_of_corruptions(colours, tmp_path, own_catalog):
    eyechart.register("corruption", "far", lambda pixels, severity, random, key="": pixels)
    perturb = f"far:1-2,key={KEY}"
    assert_nowhere_in(run(model=read_colour, data=colours, perturb=perturb, out=tmp_path / "run"))


@pytest.mark.parametrize("holder", ["variable", "environment"])
def test_a_key_in_an_exception_or_a_reply(colours, tmp_path, monkeypatch, holder, caplog):
    monkeypatch.setenv("VENDOR_TOKEN" if holder == "environment" else "UNRELATED", KEY)
    held = f"API_KEY = {KEY!r}" if holder == "variable" else ""
    key = "API_KEY" if held else "os.environ['VENDOR_TOKEN']"
    source = f"import os\n{held}\ndef model(images, prompt):\n"
    source += f" if images[0].width % 2: raise OSError({key})\n return 'I was sent ' + {key}"
    exec(source, namespace := {"__name__": "mine"})
    results = run(model=namespace["model"], data=colours, out=tmp_path / "run")
    assert set(results.records()["answer"].dropna()) == {"I was sent ***"}
    assert_nowhere_in(results, caplog.text)


def test_an_answer_that_only_looks_like_a_key_stays_as_it_is(colours, tmp_path, own_catalog):
    eyechart.register("model", "echo", lambda images, prompt, key="": f"{key} sk-{'A1b2' * 8}")
    results = run(model="echo:key=total_amount", data=colours, out=tmp_path / "run")
    assert set(results.records()["answer"]) == {f"total_amount sk-{'A1b2' * 8}"}


def test_a_password_that_is_also_a_right_answer_stays(colours, tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    data = write_rows(colours, [read_rows(colours)[0] | {"answer": "postgres"}])
    [record] = run(model=lambda i, p: "postgres", data=data, out=tmp_path).records().itertuples()
    assert (record.answer, record.score) == ("postgres", 100)


def test_two_specs_that_differ_in_a_secret_alone_are_refused(colours, tmp_path, own_catalog):
    eyechart.register("strategy", "pick", lambda query, key="": query)
    with pytest.raises(eyechart.InputError, match="Rename that option"):
        run(model=read_colour, data=colours, strategy=["pick:a", "pick:b"], out=tmp_path)


def test_a_mistyped_spec_is_not_echoed_with_its_secret(colours):
    code, _, log = finish(start("run", "--model", f"mine:api_key={KEY},[", "--data", colours))
    assert code == 2 and "api_key=***" in log and KEY not in log


@pytest.mark.parametrize("holder", ["default", "local"])
def test_a_key_that_only_the_failing_function_holds(colours, tmp_path, holder):
    file = tmp_path / "key"
    file.write_text(KEY)

    def by_default(images, prompt, api_key=KEY):
        raise OSError(f"Incorrect key: {api_key}")

    def from_a_file(images, prompt):
        token = file.read_text()
        raise OSError(f"Incorrect key: {token}")

    model = by_default if holder == "default" else from_a_file
    results = run(model=model, data=colours, out=tmp_path / "run")
    assert set(results.records()["error"]) == {"OSError: Incorrect key: ***"}
    assert_nowhere_in(results)


def test_a_secret_option_in_a_worker_s_error(colours, tmp_path, own_catalog):
    @eyechart.register("model")
    def mine(images, prompt, key=""):
        raise ValueError(f"bad {key}")

    results = run(model=f"mine:key={KEY}", data=colours, workers=2, out=tmp_path / "run")
    assert set(results.records()["error"]) == {"ValueError: bad ***"}


def test_a_password_in_an_option_s_url(colours, tmp_path, own_catalog):
    @eyechart.register("model")
    def mine(images, prompt, url=""):
        raise OSError(f"Cannot reach {url}")

    results = run(model=f"mine:url=http://me:{KEY}@localhost/", data=colours, out=tmp_path / "run")
    assert set(results.records()["error"]) == {"OSError: Cannot reach http://me:***@localhost/"}
    assert_nowhere_in(results)


@pytest.mark.parametrize("word", ["question", "eyechart", "Strawberry"])
def test_a_password_that_is_a_plain_word_harms_no_run(colours, tmp_path, monkeypatch, word):
    monkeypatch.setenv("DB_PASSWORD", word)
    data = write_rows(colours, [read_rows(colours)[0] | {"answer": "strawberry"}])
    results = run(model=lambda i, p: "Strawberry", data=data, out=tmp_path)
    assert results.records()["score"].tolist() == [100]
    assert "eyechart" in results.runs[0].history[0]["versions"]
