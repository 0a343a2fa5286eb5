"""The page in real Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import colours as study
from support.synthetic_runs import cell, full_run, pictured, right, synthetic_run

from eyechart.report.page import write_report

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on PATH")

AWKWARD = "</script><script>window.ran=1</script><image> <img src=x> =1+1 [bold] {x} 50% & _ $a^$"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full")
    write_report([full_run(folder)], folder / "report.html")
    return folder / "report.html"


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error and ask for nothing outside itself."""
    problems, contexts = [], []

    def open_page(path, width=1366, scheme="light"):
        size = {"width": width, "height": 768}
        contexts.append(browser.new_context(viewport=size, color_scheme=scheme, offline=True))
        page = contexts[-1].new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda r: r.url == path.as_uri() or problems.append(r.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


def test_the_first_screen_has_the_findings_and_every_chart_follows(visit, report):
    page = visit(report)
    cards = page.locator(".card:visible")
    assert all(
        card.bounding_box()["y"] + card.bounding_box()["height"] < 768 for card in cards.all()
    )
    assert "pgd:eps=4/255 moves no pixel by more than 4/255" in cards.nth(2).inner_text()
    charts = page.locator(".chart:visible").evaluate_all("all => all.map(c => c.dataset.chart)")
    assert charts == [
        *("ranking", "curves", "strategies", "defences", "boxes", "iou", "attention", "entropy"),
        "by-size",
    ]
    assert page.locator("img:visible").evaluate_all("a => a.length && a.every(i => i.naturalWidth)")


@pytest.mark.parametrize(("width", "scheme"), [(375, "dark"), (1366, "light")])
def test_the_page_fits_the_screen_and_charts_follow_the_scheme(visit, report, width, scheme):
    page = visit(report, width, scheme)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    label = page.locator("svg text", has_text="zoom_blur:3").first
    ink = label.evaluate("text => getComputedStyle(text).fill")
    assert ink == page.evaluate("getComputedStyle(document.body).color")
    assert (int(ink[4:].split(",")[0]) > 128) == (scheme == "dark")
    assert label.bounding_box()["height"] >= 10


def test_choosing_another_model_changes_the_whole_page(visit, report):
    page = visit(report)
    assert page.locator(".card:visible b").first.inner_text() == "80.0"
    page.select_option("#panel", label="large on d")
    assert page.locator(".card:visible b").first.inner_text() == "87.5"
    assert set(page.locator(".about:visible b").all_inner_texts()) == {"large on d"}
    assert page.locator(".record:visible").count() == 6


def test_the_explorer_filters_and_shows_pictures_boxes_and_attention(visit, report):
    page = visit(report)
    page.locator('.gallery a[data-perturbation="zoom_blur:3"]:visible').click()
    explorer = page.locator(".explorer:visible")
    explorer.locator("[name=strategy]").select_option("visual_cot")
    first = explorer.locator(".record").first
    assert first.locator("figcaption").all_inner_texts() == [
        *("Clean", "Perturbed", "Difference, amplified", "Attention")
    ]
    box, frame = (first.locator(name).first.bounding_box() for name in (".box.located", ".frame"))
    assert box["width"] / frame["width"] == pytest.approx(32 / 64, abs=0.02)
    explorer.locator("[name=outcome]").select_option("fell")
    assert "records: 20." in explorer.get_by_role("status").inner_text()
    explorer.get_by_role("button").click()
    assert explorer.locator(".record").count() == 12
    explorer.locator("[name=text]").fill("s33")
    assert explorer.locator(".record").count() == 1


def test_text_stays_text(visit, tmp_path):
    said = {"model": AWKWARD, "data": AWKWARD, "answer": AWKWARD, "prompt": AWKWARD}
    cells = [
        cell(spec, [*right(count, 4), None], strategy, **said, **pictured(tmp_path, 1, 5))
        for spec, count in [("clean", 4), (f"folder:{AWKWARD[:35]}", 1)]
        for strategy in ("direct", AWKWARD)
    ]
    texts = {"question": AWKWARD, "constant_answer": AWKWARD, "study": {"title": AWKWARD}}
    run = synthetic_run(*cells, folder=tmp_path, **texts)
    run.records["error"] = AWKWARD
    write_report([run], tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.evaluate("window.ran") is None
    assert page.locator("image, img[src=x]").count() == 0
    for place in ["h1", ".question", ".answer p", ".record pre", ".sentences", ".legend >> nth=-1"]:
        assert AWKWARD in page.locator(place).first.text_content()
    assert page.locator("svg text", has_text=AWKWARD[:35]).count() > 0


def test_a_real_run_that_was_moved_keeps_its_report(visit, colours, tmp_path):
    import eyechart

    study.run(model=study.read_colour, data=str(colours), perturb="blank", out=tmp_path / "run")
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    shutil.rmtree(colours.parent)
    record = visit(eyechart.load(moved).report()).locator(".record").first
    assert record.locator(".answer small").all_inner_texts() == [
        *("Clean: score 100, right", "Perturbed: score 0, wrong")
    ]
    assert record.locator("img").count() == 3


def test_the_explorer_shows_what_was_read_and_filters_by_outcome(visit, tmp_path):
    clean = cell("clean", [100, 100], read="cat", outcome="right")
    said = {"answer": [AWKWARD, "Sorry."], "read": ["<b>dog</b>", ""]}
    noisy = cell("gaussian_noise:3", [0, 0], outcome=["wrong", "abstained"], **said)
    write_report([synthetic_run(clean, noisy)], tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    for outcome, expected in (("wrong", "Read as: <b>dog</b>"), ("abstained", "0, abstained")):
        page.select_option("select[name=outcome]", outcome)
        (text,) = page.locator(".record").all_inner_texts()
        assert expected in text and "score 100, right" in text
