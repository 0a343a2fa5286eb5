"""The measurement rules, on a model that costs nothing."""

import numpy as np
import pytest
from PIL import Image
from support.colours import Spy, read_colour, read_rows, run, write_rows

import eyechart
from eyechart import InputError
from eyechart.engine.reuse import TELLING


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


def rows_by(results, *columns):
    return results.table().set_index(list(columns) or "perturbation")


def test_a_study_gives_a_row_per_cell_and_a_record_per_sample(colours, out):
    results = run(
        model=read_colour,
        data=colours,
        perturb=["blank", "contrast:1"],
        strategy=["direct", "prompt:ap"],
        out=out,
    )
    table = rows_by(results, "perturbation", "strategy")
    assert len(results.records()) == 12 * 6
    assert (table["n"] == 12).all()
    assert table.loc[("clean", "direct"), "score"] == 100
    assert table.loc[("contrast:1", "prompt:ap"), "pdr"] == 0
    assert table.loc[("blank", "direct"), "pdr"] == 100


def test_the_model_sees_the_pixels_that_corrupt_gives_under_every_strategy(colours, out):
    model = Spy()
    grid = {"perturb": "shot_noise:3", "strategy": ["direct", "prompt:ac"], "seed": 7}
    results = run(model=model, data=colours, limit=1, out=out, **grid)
    number = results.records()["sample"][0].removeprefix("s")
    noisy = eyechart.corrupt(colours.parent / f"images/{number}.png", "shot_noise", 3, seed=7)
    assert sum(np.array_equal(images[0], noisy) for images, _ in model.asked) == 2


def test_samples_are_drawn_by_seed_whatever_the_order_and_limit(colours, tmp_path):
    backwards = write_rows(colours.with_name("backwards.jsonl"), read_rows(colours)[::-1])

    def drawn(data, limit, seed):
        folder = tmp_path / f"{data.stem}-{limit}-{seed}"
        results = run(model=read_colour, data=data, limit=limit, seed=seed, out=folder)
        return set(results.records()["sample"])

    assert drawn(colours, 3, 0) < drawn(colours, 6, 0) == drawn(backwards, 6, 0)
    assert drawn(colours, 6, 0) not in (drawn(colours, 6, 1), {f"s{n}" for n in range(6)})


def test_running_again_asks_only_a_check_and_a_wider_grid_only_what_is_new(colours, out):
    model = Spy()
    run(model=model, data=colours, perturb="contrast:1", limit=4, out=out)
    run(model=model, data=colours, perturb="contrast:1", limit=4, out=out)
    assert len(model.asked) == 2 * 4 + TELLING
    results = run(model=model, data=colours, perturb="contrast:1-2", limit=6, out=out)
    assert len(model.asked) - 2 * TELLING == len(results.records()) == 3 * 6


def test_a_drop_uses_the_samples_that_both_sides_have(colours, out):
    run(model=read_colour, data=colours, out=out)
    table = rows_by(run(model=read_colour, data=colours, perturb="blank", limit=3, out=out))
    assert table["n"].to_dict() == {"clean": 12, "blank": 3}


@pytest.mark.parametrize("change", ["question", "image"])
def test_a_changed_prompt_or_image_is_computed_afresh(colours, out, change):
    model = Spy()
    run(model=model, data=colours, perturb="blank", out=out)
    rows = read_rows(colours)
    if change == "question":
        rows[0]["question"] = "Which colour?"
    else:
        Image.new("RGB", (30, 30), "blue").save(colours.parent / rows[0]["image"])
    results = run(model=model, data=write_rows(colours, rows), out=out)
    assert len(model.asked) == 24 + TELLING + 1
    # The old blank record must not pair with the new clean one.
    assert rows_by(results)["n"].to_dict() == {"clean": 12, "blank": 11}


def test_a_mended_reference_is_rescored_without_asking_again(colours, out):
    model = Spy()
    run(model=model, data=colours, out=out)
    rows = read_rows(colours)
    rows[0]["answer"] = "pink"
    results = run(model=model, data=write_rows(colours, rows[:10]), out=out)
    assert len(model.asked) == 12 + TELLING
    assert rows_by(results).loc["clean", ["n", "score"]].tolist() == [10, 90]


def test_a_changed_model_is_asked_afresh_and_the_old_answers_are_kept(colours, out):
    def saying(word):
        return Spy(lambda images, prompt: word)

    run(model=saying("red"), data=colours, out=out)
    assert set(run(model=saying("blue"), data=colours, out=out).records()["answer"]) == {"blue"}
    first = saying("red")
    assert set(run(model=first, data=colours, out=out).records()["answer"]) == {"red"}
    assert len(first.asked) == TELLING


def test_a_failure_is_no_wrong_answer_and_is_retried(colours, out):
    broken = colours.with_name("broken")

    def flaky(images, prompt):
        if broken.exists() and read_colour(images, prompt) == "red":
            raise MemoryError("no room")
        return read_colour(images, prompt)

    model = Spy(flaky)
    broken.touch()
    results = run(model=model, data=colours, out=out)
    assert rows_by(results).loc["clean", ["n", "errors", "score"]].tolist() == [8, 4, 100]
    assert set(results.records()["error"].dropna()) == {"MemoryError: no room"}
    broken.unlink()
    results = run(model=model, data=colours, out=out)
    assert (results.errors, len(model.asked)) == (0, 12 + TELLING + 4)


def test_an_empty_answer_is_an_answer(colours, out):
    results = run(model=lambda images, prompt: "", data=colours, out=out)
    assert rows_by(results).loc["clean", ["n", "errors", "score"]].tolist() == [12, 0, 0]


def test_an_interrupt_keeps_the_finished_answers(colours, out):
    asked = []

    def stopping(images, prompt):
        asked.append(prompt)
        if len(asked) == 6:
            raise KeyboardInterrupt
        return read_colour(images, prompt)

    with pytest.raises(KeyboardInterrupt):
        run(model=stopping, data=colours, out=out)
    assert eyechart.load(out).records()["score"].tolist() == [100] * 5
    assert eyechart.load(out).runs[0].pending == 7
    assert len(run(model=stopping, data=colours, out=out).records()) == 12
    assert len(asked) == 12 + 1 + 5  # The interrupted one, and a check of the stored ones.


def test_a_truncated_image_is_named_before_inference(colours, out):
    path = colours.parent / "images/0.png"
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(InputError, match=r"0\.png: it is damaged"):
        run(model=read_colour, data=colours, out=out)


def test_the_best_constant_answer_is_stored(colours, out):
    data = write_rows(colours, [row for row in read_rows(colours) if row["id"] not in ("s0", "s1")])
    [stored] = run(model=read_colour, data=data, out=out).runs
    assert set(stored.samples["constant_answer"]) == {"blue"}
    assert stored.samples["constant_score"].mean() == 40


def test_text_is_asked_and_stored_as_written(colours, out):
    text = "<image> <script> =1+1 [bold] {x} 50% & _ '); DROP TABLE answers; --"
    data = write_rows(colours, [read_rows(colours)[0] | {"question": text, "id": "../../x"}])
    [record] = run(model=lambda i, prompt: prompt, data=data, out=out).records().itertuples()
    assert record.answer.startswith(text)
    assert (record.sample, record.prompt) == ("../../x", record.answer)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"perturb": "pgd:eps=8/255"}, "needs gradients.*source=MODEL"),
        ({"perturb": "contrast:1,canvas=model"}, "leave out canvas=model"),
        ({"metric": "vqaa"}, "Did you mean 'vqa'"),
        ({"attention": True}, "needs attention"),
        ({"limit": 0}, "Bad 'limit'"),
        ({"precision": "int8"}, "Bad 'precision'"),
        ({"data": "bultin"}, "Did you mean 'builtin'"),
    ],
)
def test_bad_input_is_found_before_any_inference(colours, out, settings, message):
    model = Spy()
    with pytest.raises(InputError, match=message):
        run(**{"model": model, "data": colours, "out": out} | settings)
    assert not model.asked
    assert not out.exists()


def test_a_file_that_is_no_image_is_found_before_any_inference(colours, out):
    (colours.parent / "images/3.png").write_text("not an image")
    with pytest.raises(InputError, match=r"3\.png"):
        run(model=read_colour, data=colours, out=out)


def test_a_run_keeps_its_seed(colours, out):
    run(model=read_colour, data=colours, out=out)
    with pytest.raises(InputError, match="made with seed 0"):
        run(model=read_colour, data=colours, seed=1, out=out)


def test_a_dry_run_counts_what_is_left_and_writes_nothing(colours, out):
    grid = {"model": Spy(), "data": colours, "out": out}
    assert eyechart.dry_run(**grid, perturb="contrast")["answers"].tolist() == [12 * 6]
    assert not out.exists()
    run(**grid)
    before = (out / "results.sqlite").read_bytes()
    [row] = eyechart.dry_run(**grid, perturb="contrast").to_dict("records")
    assert (row["cells"], row["answers"], row["gradient_steps"]) == (6, 12 * 5, 0)
    assert (out / "results.sqlite").read_bytes() == before


def test_changed_samples_outside_a_smaller_draw_leave_the_cell(colours, out):
    run(model=read_colour, data=colours, out=out)
    records = run(model=read_colour, data=f"{colours}:instruction=Hi", limit=3, out=out).records()
    assert len(records) == 3
    assert records["prompt"].str.endswith("Hi").all()


def test_two_models_are_compared_on_the_same_samples(colours, out):
    def shaky(images, prompt):
        return read_colour(images, prompt).replace("red", "pink").replace("grey", "blue")

    def blind(images, prompt):
        return "red"

    results = run(model=[blind, shaky], data=colours, perturb=["blank", "shot_noise:5"], out=out)
    clean, corrupted = results.table(show="models").to_dict("records")
    assert (clean["model"], clean["versus"], clean["under"]) == ("shaky", "blind", "clean")
    assert clean["score_gain"] == pytest.approx(200 / 3 - 100 / 3)
    # Under noise it says blue to all, and keeps half of its score; the blind one keeps all.
    assert (corrupted["conditions"], corrupted["pdr_difference"]) == (1, pytest.approx(50))


def test_the_constant_caption_earns_nothing_on_its_own_image(colours, tmp_path):
    captions = ["one tall giraffe eats", "two small boats drift", "some old men play chess"]
    rows = [
        {"image": row["image"], "captions": [caption]}
        for row, caption in zip(read_rows(colours), captions, strict=False)
    ]
    results = run(model=lambda i, p: "boats", data=write_rows(colours, rows), out=tmp_path / "run")
    [row] = results.table().itertuples()
    assert row.metric == "cider" and row.score > 0 == row.constant_score
