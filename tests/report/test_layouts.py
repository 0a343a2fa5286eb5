import pytest
from support.synthetic_runs import cell, right, synthetic_run

from eyechart.report.formats import render
from eyechart.report.views import named_table, table_names


def laid_out(cells, metrics=None, **layout):
    run = synthetic_run(*cells, metrics=metrics, study={"tables": [{"name": "t", **layout}]})
    return named_table([run], "t")


def _corrupted():
    counts = {"clean": 10, "zoom_blur:1": 8, "zoom_blur:5": 4, "shot_noise:1": 7, "shot_noise:5": 1}
    return [cell(spec, right(count, 10)) for spec, count in counts.items()]


def test_one_severity_keeps_its_clean_column_and_the_order_of_where():
    where = {"level": ["5"], "family": ["clean", "shot_noise", "zoom_blur"]}
    table = laid_out(_corrupted(), rows=["model"], columns=["family"], where=where)
    assert [name for name in table if f"{name}_low" in table] == where["family"]
    assert table[where["family"]].to_numpy().tolist() == [[100, 10, 40]]


def test_cells_that_fall_on_one_place_get_rows_of_their_own():
    table = laid_out(_corrupted(), value="pdr", rows=["model"], columns=["family"])
    assert table["level"].tolist() == ["1", "5"]
    assert table["zoom_blur"].tolist() == pytest.approx([20, 60])
    assert "clean" not in table


def test_an_attack_table_has_the_baseline_of_its_canvas_and_names_each_metric():
    counts = {"clean": 10, "clean:canvas=model": 8, "uniform_noise:eps=8/255,canvas=model": 7}
    counts |= {"pgd:eps=4/255,canvas=model": 3, "pgd:eps=8/255,canvas=model": 1}
    cells = [
        cell(s, right(count, 10), data=d) for s, count in counts.items() for d in ("coco", "vqa")
    ]
    table = laid_out(
        cells, {"coco": "cider"}, rows=["family"], columns=["data"], where={"level": ["8"]}
    )
    assert table["family"].tolist() == ["clean", "pgd"]
    assert table["coco (cider)"].tolist() == table["vqa (exact)"].tolist() == [80, 10]


def test_labels_errors_and_a_smaller_n_show_in_a_layout():
    cells = [
        cell("clean", right(4, 4), "jpeg"),
        cell("pgd:eps=8/255,against=direct", [0, None], "jpeg"),
    ]
    text = render(laid_out(cells, rows=["strategy"], columns=["family"]), "markdown")
    for part in ["pgd: transfer from direct", "1 error: 0.0 to 50.0", "n=1", "| 4 |"]:
        assert part in text


def test_a_column_named_like_another_keeps_both():
    cells = [cell("clean", [100], data=name) for name in ("model", "x", "x_low")]
    table = laid_out(cells, rows=["model"], columns=["data"])
    assert table[["model", "model'", "x", "x_low'"]].to_numpy().tolist() == [["m", 100, 100, 100]]


def test_a_layout_that_matches_nothing_is_not_offered():
    layout = {"name": "t", "rows": ["model"], "columns": ["family"], "where": {"level": ["3"]}}
    assert "t" not in table_names([synthetic_run(*_corrupted(), study={"tables": [layout]})])


def test_a_table_without_any_pdr_says_why():
    cells = [cell(spec, right(0, 10)) for spec in ("clean", "zoom_blur:1")]
    table = laid_out(cells, value="pdr", rows=["model"], columns=["family"])
    assert "the clean score is 0" in render(table, "text")
