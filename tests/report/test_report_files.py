import re
from dataclasses import replace

import pytest
from PIL import Image
from support import colours as study
from support.mock_server import MockServer
from support.synthetic_runs import cell, full_run, pictured, right, synthetic_run

import eyechart
from eyechart.report import examples
from eyechart.report.html import explorer, sections
from eyechart.report.page import summary_html, write_figures, write_report
from eyechart.report.terminal import summary_text


def page_of(runs, folder):
    write_report(runs, folder / "report.html")
    return (folder / "report.html").read_text("utf-8")


def sections_of(html):
    return re.findall(r'<section id="(\w+)"', html)


def test_sections_appear_only_with_their_data(tmp_path):
    html = page_of([synthetic_run(cell("clean", right(3, 4)))], tmp_path)
    assert sections_of(html) == ["findings", "scores", "checks", "samples", "setup"]
    assert "eyechart run --model m --data d" in html


@pytest.mark.parametrize("scores", [[None, None], [0, 0], [100]])
def test_a_run_with_little_to_measure_still_has_a_report(tmp_path, scores):
    specs = ["clean", "zoom_blur:1", "zoom_blur:2", "pgd:eps=8/255"]
    cells = [
        cell(spec, scores, strategy, model, iou=0.0, entropy=0.0, entropy_normalised=0.0)
        for spec in specs
        for strategy in ("direct", "jpeg")
        for model in "ab"
    ]
    runs = [synthetic_run(*cells, axes={"a": {"size": "1"}, "b": {"size": "2"}})]
    for text in (
        page_of(runs, tmp_path).partition("<main>")[2],
        summary_text(runs),
        summary_html(runs),
    ):
        assert "zoom_blur" in text and not re.search(r"\b(nan|inf)\b", text)


def test_a_run_without_records_says_so(tmp_path):
    run = synthetic_run(cell("clean", [100]))
    runs = [replace(run, records=run.records.iloc[:0])]
    assert "No records yet" in page_of(runs, tmp_path)
    assert "no records yet" in summary_text(runs)


def test_an_unfinished_run_says_so(tmp_path):
    runs = [replace(synthetic_run(cell("clean", [100])), pending=7, first_pending="s3 in fog:1")]
    for text in page_of(runs, tmp_path), summary_text(runs), summary_html(runs):
        assert "7 records are still to do, such as s3 in fog:1" in text


def test_each_figure_is_written_as_pdf_and_png(tmp_path):
    run = full_run(tmp_path, models=("m",), n=20)
    paths = write_figures([run], tmp_path / "figures")
    names = ["ranking", "curves", "strategies", "defences", "boxes", "iou", "attention", "entropy"]
    assert [p.name for p in paths] == [
        f"{n}.{k}" for n in [*names, "gallery"] for k in ("pdf", "png")
    ]
    for pdf, png in zip(paths[::2], paths[1::2], strict=True):
        assert pdf.read_bytes().startswith(b"%PDF") and b"/Type3" not in pdf.read_bytes()
        with Image.open(png) as image:
            assert image.width > 500 and image.convert("L").getextrema()[0] < 100


def test_the_page_keeps_within_its_room_and_says_what_it_left_out(tmp_path, monkeypatch):
    for module, name in [
        (examples, "_PICTURE_BYTES"),
        (explorer, "_RECORD_BYTES"),
        (sections, "_BYTES"),
    ]:
        monkeypatch.setattr(module, name, 40_000)
    cells = [
        cell(
            "clean",
            right(1, 50),
            model=f"m{at}",
            answer="x" * 500,
            **pictured(tmp_path, 1, 50, 384),
        )
        for at in range(30)
    ]
    html = page_of([synthetic_run(*cells, folder=tmp_path)], tmp_path)
    assert len(html) < 3 * 40_000 + 25_000
    assert "leaves some parts out" in html and '"pictures":["' in html


def test_missing_pictures_and_links_out_of_the_folder_are_left_out(tmp_path):
    folder = tmp_path / "run"
    run = synthetic_run(cell("clean", [100, 0], **pictured(folder, 2, 2)), folder=folder)
    (folder / "images/1.jpg").rename(tmp_path / "private.jpg")
    (folder / "images/0.jpg").unlink()
    (folder / "images/0.jpg").symlink_to(tmp_path / "private.jpg")
    assert '"pictures":[]' in page_of([run], tmp_path)


def test_a_notebook_gets_findings_and_the_table_as_text():
    html = summary_html([synthetic_run(cell("clean", right(3, 4), model="<script>"))])
    assert "<script>" not in html and "&lt;script&gt;" in html
    assert "Clean images" in html and "75.0" in html


def test_the_commands_that_repeat_a_run_include_its_rescoring(colours, tmp_path):
    def commands():
        page = page_of(eyechart.load(tmp_path / "run").runs, tmp_path)
        return re.findall(r'"command">eyechart (\w+)', page)

    with MockServer() as server:
        grid = {"model": server.spec, "data": str(colours), "out": tmp_path / "run"}
        study.run(**grid)
        for _ in range(2):
            eyechart.rescore(grid["out"], "contains", progress=False, report=False)
        assert commands() == ["run", "rescore"]
        study.run(**grid)
    assert commands() == ["run", "rescore", "run"]
