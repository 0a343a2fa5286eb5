"""A user's own prompt, fields and unlabelled data."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.colours import write_rows
from support.data_files import load, png, put, refusal, shades

from eyechart.core.samples import SHORT_ANSWER
from eyechart.data.prompts import PromptTemplate
from eyechart.study.builder import Builder

JSON_PROMPT = 'Reply as {"shop": "{shop}", "sum": {"net": 0}}, or {} or {x}.'


@pytest.fixture
def labels(folder):
    text = (
        "image,shop,Company,date,total\nimg/a.png,north,ACME,,007\nimg/b.png,{shop},,5 May,1.50\n"
    )
    return put(folder / "labels.csv", text)


def rows(folder, *rows):
    return write_rows(folder / "d.jsonl", [{"image": "img/a.png"} | row for row in rows])


def test_a_prompt_is_sent_as_written_with_each_rows_values(labels):
    data = load(f"{labels}:answers=total,system=[You work at {{Shop}}.],prompt=[{JSON_PROMPT}]")
    assert [(s.system, s.question, s.instruction) for s in data.samples] == [
        (f"You work at {shop}.", JSON_PROMPT.replace("{shop}", shop), "")
        for shop in ("north", "{shop}")
    ]


@given(st.text('{}"\\: xyz\n'))
def test_braces_around_anything_but_a_column_survive(text):
    template = PromptTemplate(f"{text} {{shop}} {text}", ["shop"], ())
    assert template.filled(lambda _: "\\1") == f"{text} \\1 {text}"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("prompt=[At {shops}?]", "Did you mean {shop}?"),
        ("prompt=[Say {total}]", "would show the model its answer"),
        ("prompt=[Hi],instruction=[Be brief.]", "Nothing is added"),
        ("prompt=@ask.txt", "prompt_file=ask.txt"),
        ("prompt_file=gone.txt", "Cannot read gone.txt"),
        ("question=shops", "must name one column"),
    ],
)
def test_a_prompt_that_is_not_what_was_meant_is_refused(labels, options, cause):
    assert cause in refusal(f"{labels}:answers=total,{options}")


def test_doubled_braces_give_a_columns_name_itself(labels):
    assert load(f"{labels}:answers=total,prompt=[{{{{total}}}}]").samples[0].question == "{total}"


@pytest.mark.parametrize("part", ["question", "hint", "options"])
def test_a_prompt_cannot_drop_part_of_the_data_unasked(folder, part):
    row = {"hint": "Look.", "options": ["cat", "dog"], "answer": "B"}
    path = rows(folder, row | {"question": "Who?"}, row | {"question": "What?"})
    whole = "{hint} {question}\n{options}"
    assert load(f"{path}:prompt=[{whole}]").samples[0].question == "Look. Who?\nA. cat\nB. dog"
    without = f"{path}:prompt=[{whole.replace(part, 'x')}]"
    assert f"{part}=none" in refusal(without)
    assert len(load(f"{without},{part}=none").samples) == 2


def test_a_prompt_files_content_decides_and_editing_it_keeps_the_ids(labels, folder):
    put(folder / "p.txt", "\ufeffRead [it], then\r\n  say {shop}.\r\n")
    put(folder / "s.md", "Be exact.")
    source = Builder(folder).data("labels.csv:answers=total,prompt_file=p.txt,system_file=s.md")
    typed = load(
        f"{labels}:answers=total,prompt=[Read [it], then\n  say {{shop}}.],system=[Be exact.]"
    )
    assert source.load() == typed
    put(folder / "p.txt", "Other.")
    edited = source.load().samples[0]
    assert (edited.id, edited.question) == (typed.samples[0].id, "Other.")


@pytest.mark.parametrize(
    ("options", "instruction", "tokens"),
    [
        ("question=[Extract company, date and total as JSON.]", "", 512),
        ("question=[合計は。]", "", 256),
        ("question=[What is the total?]", SHORT_ANSWER, 64),
        ("question=[What is the total?],instruction=[Explain.]", "\nExplain.", 256),
        ("prompt=[What is the total?]", "", 256),
        ("prompt=[As JSON],max_new_tokens=9", "", 9),
    ],
)
def test_any_text_is_asked_with_room_for_its_reply(labels, options, instruction, tokens):
    asked = options[options.index("[") + 1 : options.index("]")]
    found = load(f"{labels}:answers=total,{options}").samples
    assert {(s.question, s.instruction, s.max_new_tokens) for s in found} == {
        (asked, instruction, tokens)
    }


def test_the_limit_grows_for_all_rows_until_the_longest_answer_fits(folder):
    path = rows(folder, *({"question": "Q?", "answer": a} for a in ("x", "1234567890" * 10)))
    assert {sample.max_new_tokens for sample in load(path).samples} == {128}


def test_a_standard_set_takes_a_prompt_and_hides_its_labels():
    plain, own = load("builtin:size=4"), load("builtin:size=4,prompt=[{kind}: {question}],system=S")
    assert own.name == plain.name
    assert [(s.id, s.question, s.instruction, s.system) for s in own.samples] == [
        (s.id, f"{s.columns['kind']}: {s.question}", "", "S") for s in plain.samples
    ]
    assert "{question}" in refusal("builtin:size=4,prompt=[Describe it.]")
    hidden = load("builtin:size=4,answers=none")
    assert (hidden.metric, {sample.answers for sample in hidden.samples}) == ("consistency", {()})


def test_columns_are_the_labels_of_fields_and_an_empty_one_is_absent(labels):
    data = load({str(labels): {"prompt": "Read it.", "fields": ["company", "date", "total"]}})
    first, second = data.samples
    assert (data.metric, first.max_new_tokens, first.columns) == ("fields", 512, {"shop": "north"})
    assert first.fields == {"company": ("ACME",), "date": (), "total": ("007",)}
    assert json.loads(second.answers[0]) == {"company": None, "date": "5 May", "total": "1.50"}


@pytest.mark.parametrize("write", [dict, json.dumps, repr])
def test_a_json_reference_gives_nested_fields(folder, write):
    bill = {"vendor": {"name": "ACME", "tax": None}, "items": [{"price": "1.50"}], "paid": True}
    path = rows(folder, {"answer": write({"bill": bill | {"other": 1}})}, {"answer": write({})})
    first, second = load(f"{path}:prompt=x,fields=[vendor,items,bill.paid]").samples
    assert first.fields == {
        "vendor.name": ("ACME",),
        "vendor.tax": (),
        "items.0.price": ("1.50",),
        "bill.paid": ("true",),
    }
    assert second.fields == {"vendor": (), "items": (), "bill.paid": ()}
    assert "Unknown field 'totl'" in refusal(f"{path}:prompt=x,fields=[vendor,totl]")


@pytest.mark.parametrize("fields", ["company,totl", "totl"])
def test_a_mistyped_field_is_not_taken_for_an_absent_one(labels, fields):
    assert "Did you mean 'total'" in refusal(f"{labels}:prompt=x,fields=[{fields}]")


def test_rows_that_are_not_labelled_yet_do_not_count_as_absent(folder):
    path = put(folder / "d.csv", "image,a,b\nimg/a.png,1,2\n" + "img/b.png,,\n" * 3)
    spec = f"{path}:prompt=x,fields=[a,b]"
    assert "3 of 4 rows have no label" in refusal(spec)
    assert [len(load(f"{spec},unlabelled={way}").samples) for way in ("skip", "absent")] == [1, 4]


@pytest.mark.parametrize("answer", [{}, {"answer": ""}, {"answers": [""]}, {"answer": "?"}])
def test_a_test_split_has_no_references_and_keeps_its_options(folder, answer):
    data = load(rows(folder, {"question": "Q?", "options": ["cat", "dog"]} | answer))
    (sample,) = data.samples
    assert (data.metric, sample.answers, sample.options) == ("consistency", (), ("cat", "dog"))


def test_a_folder_gives_each_image_once_and_nothing_else(tmp_path):
    photos = tmp_path / "photos"
    for shade, name in enumerate(["[b].JPG", "a.png", "may/~c.png", "upload"]):
        put(photos / name, png(shade))
    for name in ["._a.png", ".cache/x.png", "run/results.sqlite", "run/images/x.png"]:
        put(photos / name)
    put(photos / "notes.txt", "no image"), put(photos / "README", "no image")
    (photos / "may/loop").symlink_to(photos)
    data = load(f"{photos}/:prompt=[What is it?],fields=[total]")
    assert [(s.id, *shades(s)) for s in data.samples] == [
        ("[b].JPG", 0),
        ("a.png", 1),
        ("upload", 3),
        ("may/~c.png", 2),
    ]
    last = data.samples[-1]
    assert (data.metric, last.answers, last.fields) == ("consistency", (), {"total": ()})
    assert last.columns["folder"] == "may"
    assert "prompt=[" in refusal(photos)
    assert shades(load(f"{photos}/a.png:prompt=x").samples[0]) == [1]


@pytest.mark.parametrize("asked", ["prompt=[Give the total due.]", "question=[The total due?]"])
def test_labels_that_the_prompt_asks_for_are_not_passed_over(folder, asked):
    path = put(folder / "labels.csv", "image,Total_Due,notes\nimg/a.png,7.50,creased\n")
    assert "answers=Total_Due, or for a JSON reply fields=[Total_Due]" in refusal(f"{path}:{asked}")
    assert load(f"{path}:{asked},answers=none").metric == "consistency"


@pytest.mark.parametrize("fields", ["name", "id,name,total"])
def test_a_files_name_is_no_label_for_a_field(folder, fields):
    data = load(f"{folder}:prompt=[Give the name as JSON.],fields=[{fields}]")
    assert data.metric == "consistency"
    assert data.samples[0].fields == dict.fromkeys(fields.split(","), ())


def test_one_row_that_is_not_labelled_yet_does_not_count_as_absent_fields(folder):
    rows = "".join(f"{n},img/a.png,ACME,7\n" for n in range(9))
    path = put(folder / "labels.csv", f"id,image,shop,total\n{rows}9,img/b.png,,\n")
    assert "1 of 10 rows have no label" in refusal(f"{path}:prompt=[JSON],fields=[shop,total]")
    assert len(load(f"{path}:prompt=[JSON],fields=[total]").samples) == 10
