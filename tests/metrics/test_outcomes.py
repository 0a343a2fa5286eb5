import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from support.colours import Spy, run
from support.mock_server import MockServer, completion
from support.scoring import sample

import eyechart
from eyechart.core.calls import Reply
from eyechart.core.metrics import Scorer
from eyechart.metrics import Anls, Choice, Cider, Contains, Exact, Match, Vqa
from eyechart.metrics.benchmarks import Relaxed
from eyechart.metrics.grading import grade

VEHICLES = ["bus", "tram", "lorry"]
SECOND_THOUGHTS = "First guess: the answer is B. But wait, let me look ag"


def graded(metric, asked, reply, finish="stop"):
    scorer = metric.scorer([asked.answers], [asked.answers])
    return grade(scorer, [asked], [Reply(reply, finish=finish)])[0]


@pytest.mark.parametrize(
    ("reply", "reference", "options", "outcome"),
    [
        ("Answer: N/A", "bus", VEHICLES, "abstained"),
        ("Sorry, there is no way to tell from this image.", "no", ["yes", "no"], "abstained"),
        ("No one could tell from so noisy an image.", "1", ["1", "2"], "abstained"),
        ("It is not a tram.", "tram", VEHICLES, "wrong"),
        ("The answer is A since it has tyres", "bus", VEHICLES, "right"),
        ("B. tram. Option A is wrong.", "tram", VEHICLES, "right"),
        ("The answer is C. Answer B would need rails.", "lorry", VEHICLES, "right"),
        ("Yes, it is red.", "yes", (), "right"),
        ("Yes, there is a dog and no cat.", "no", (), "wrong"),
        (".5", "0.5", (), "right"),
        ("½", "1/2", (), "right"),
        ("1 000", "1000", (), "right"),
        ("RM960", "RM96.20", (), "wrong"),
        ("$40.00", "10.40", (), "wrong"),
        ("<think>Blue?</think> red", "red", (), "right"),
        ("Blue?</think> red", "red", (), "right"),
    ],
)
def test_a_reply_has_one_outcome_under_every_rule(reply, reference, options, outcome):
    asked = sample(*[reference] * 4, options=options)
    default = Choice() if options else Match()
    assert graded(default, asked, reply).score == 100 * (outcome == "right")
    for metric in (default, Exact(), Contains(), Anls(), Vqa()):
        assert graded(metric, asked, reply).outcome == outcome


LEFT_OUT = {"knowledge", "misread"}
"""Marks of the replies that need world knowledge, and of those that the rules still get wrong."""


def test_the_default_metrics_agree_with_the_labelled_replies():
    lines = Path(__file__).with_name("replies.jsonl").read_text(encoding="utf-8").splitlines()
    pairs = Counter()
    for row in (row for row in map(json.loads, lines) if not row.keys() & LEFT_OUT):
        options = row.get("options", ())
        asked = sample(*row["references"], options=options, question=row["question"])
        given = graded(Choice() if options else Match(), asked, row["reply"], row["finish"])
        pairs[row["label"], given.outcome] += 1
    differing = {pair: count for pair, count in pairs.items() if len(set(pair)) > 1}
    assert not any("right" in pair for pair in differing)
    assert sum(differing.values()) < 0.015 * pairs.total()


@pytest.mark.parametrize(("finish", "outcome"), [("length", "cut_off"), ("blocked", "blocked")])
@pytest.mark.parametrize("metric", [Choice(), Match(), Exact(), Contains()], ids=lambda m: m.spec)
def test_a_broken_off_reply_earns_nothing_unless_it_had_settled(metric, finish, outcome):
    asked = sample("tram", options=VEHICLES)
    assert graded(metric, asked, SECOND_THOUGHTS, finish)[:3] == (0, "", outcome)
    assert graded(metric, asked, "", finish)[:3] == (0, "", outcome)
    settled = "The answer is B. It runs on ra"
    assert graded(metric, asked, settled, finish)[:3] == (100, "tram", "right")


def test_what_a_filter_says_is_no_wrong_answer():
    said = "This request violates our policy."
    assert graded(Match(), sample("cat"), said, "blocked").outcome == "blocked"


@pytest.mark.parametrize(
    ("metric", "references", "reply", "finish", "score", "reading", "outcome"),
    [
        (Vqa(), ["2"] * 10, "There are two of them.", "stop", 0, 100, "right"),
        (Vqa(), ["2"] * 2 + ["3"] * 8, "I count two.", "stop", 0, 60, "partial"),
        (Vqa(), ["5"] * 10, "-5", "stop", 100, 0, "wrong"),
        (Vqa(), ["5"] * 10, "5", "length", 100, 0, "cut_off"),
        (Vqa(), ["cat"] * 10, "<think>Dog?</think><answer>cat</answer>", "stop", 100, 100, "right"),
        (Anls(), ["RM96.20"], "RM960", "stop", 100 * 5 / 7, 0, "wrong"),
        (Relaxed(), ["100"], "It is about 103.", "stop", 0, 100, "right"),
        (Anls(), ["5"], "5.", "stop", 50, 100, "right"),
    ],
)
def test_an_official_score_has_the_reading_beside_it(
    metric, references, reply, finish, score, reading, outcome
):
    given = graded(metric, sample(*references), reply, finish)
    assert (given.score, given.outcome) == (pytest.approx(score), outcome)
    assert given.measures == {"reading": (reading, "higher")}


def test_a_captions_content_does_not_fall_with_its_length():
    references = [["a dog on a beach", "a dog runs by the sea"], ["a red bus"], ["a green apple"]]
    short, padding = "A dog on a beach.", " It is quite lovely, and there is much else to notice."

    def first(caption):
        scored = eyechart.score("cider", [caption, "bus", "apple"], references)
        return scored.per_sample[0], scored.outcomes[0], *(v[0] for v in scored.measures.values())

    score, outcome, content, words = first(short)
    # Squared counts of the words that only this image has: dog 4, and 1 each for six others.
    assert (outcome, content, words) == ("right", pytest.approx(60), 5)
    padded = first(short + padding)
    assert padded[0] < score / 4 and padded[1:] == ("right", content, 16)
    assert first("A red bus.")[1:3] == ("wrong", 0)
    assert first("I cannot describe this image.")[1] == "abstained"
    scorer = Cider().scorer(references, references)
    [cut] = grade(scorer, [sample(*references[0])], [Reply("This picture has", finish="length")])
    assert cut.outcome == "cut_off"


def test_captions_without_spaces_are_scored_by_character():
    references = [["一只狗在海滩上奔跑"], ["红色的公共汽车"], ["绿苹果"]]
    assert eyechart.score("cider", ["一只狗在海滩上。", "狗", "狗"], references).per_sample[0] > 500


def test_a_plug_in_sees_no_thoughts_and_its_score_sets_the_outcome():
    scores = {"all": 10, "some": 4, "dog": 0, "I cannot tell.": 0, "It is a": 0}
    scorer = Scorer(lambda _, answers: [scores[answer] for answer in answers], "key")
    replies = [
        Reply(f"<think>Hm</think>{said}", finish="length" if said == "It is a" else "stop")
        for said in scores
    ]
    grades = grade(scorer, [sample("cat")] * 5, replies, ceiling=10)
    assert [one.outcome for one in grades] == ["right", "partial", "wrong", "abstained", "cut_off"]
    assert [one.read for one in grades] == list(scores)


@pytest.mark.parametrize(
    ("changes", "reply", "hit"),
    [
        ({"target": "0.00"}, "The total is $0.", 1),
        ({"target": "0.00"}, "It is 5, not 0.00.", 0),
        ({"target": "bus", "options": VEHICLES}, "A", 1),
        ({"target": "A", "options": VEHICLES}, "A bus.", 1),
        ({"target": "bus", "options": VEHICLES}, "B", 0),
        ({"target": "zebra", "is_caption": True}, "A field. A man and a zebra stand there.", 1),
    ],
)
def test_hit_says_whether_the_target_came_out(changes, reply, hit):
    given = graded(Match(), sample("tram").with_changes(changes), reply)
    assert given.measures["hit"] == (hit, "lower")


def test_score_reads_as_a_run_does():
    replies = ["The tax is 1.20 and the total is 9.50.", "I can't read it."]
    scored = eyechart.score("match", replies, ["9.5"] * 2, questions=["What is the total?"] * 2)
    assert (scored.per_sample, scored.read) == ([100, 0], ["9.50", ""])
    assert scored.outcomes == ["right", "abstained"]


def careful_judge(images, prompt):
    assert "Hm" not in prompt
    references, answer = (prompt.split(label)[1].split('"')[1] for label in ("ces: ", "answer: "))
    return "CORRECT" if references in answer else "INCORRECT"


@pytest.mark.parametrize("metric", ["match", "exact", "judge"])
def test_a_run_keeps_the_whole_reply_and_says_how_it_came_out(metric, colours, tmp_path):
    by_width = {
        48: completion("<think>Hm</think>red"),
        49: completion("", "content_filter"),
        50: completion("Maybe blue. Wait, let me look ag", "length"),
        51: completion("I cannot tell."),
    }
    judge = Spy(careful_judge)
    with MockServer(lambda asked: by_width.get(asked.images[0].width, "grey")) as server:
        chosen = {"judge": {"model": judge}} if metric == "judge" else metric
        results = run(model=server.spec, data=colours, metric=chosen, out=tmp_path / "run")
    records = results.records().set_index("sample").loc[[f"s{n}" for n in range(5)]]
    assert list(records["outcome"]) == ["right", "blocked", "cut_off", "abstained", "wrong"]
    assert list(records["score"]) == [100, 0, 0, 0, 0]
    assert tuple(records.iloc[0][["answer", "read"]]) == ("<think>Hm</think>red", "red")
    assert not any("look ag" in prompt for _, prompt in judge.asked)


def test_a_served_judge_that_passes_everything_is_refused(colours, tmp_path):
    with (
        MockServer(lambda _: "CORRECT") as judge,
        pytest.raises(eyechart.InputError, match="judge"),
    ):
        run(model=Spy(), data=colours, metric=f"judge:model=[{judge.spec}]", out=tmp_path / "run")


def test_a_run_of_format_1_keeps_its_scores_and_gains_outcomes(tmp_path, caplog):
    stored = shutil.copytree(Path(__file__).parents[1] / "store" / "format_1", tmp_path / "run")
    before = eyechart.load(stored).records()
    after = eyechart.rescore(stored, "exact", progress=False, report=False).records()
    assert after["score"].equals(before["score"]) and before["outcome"].isna().all()
    scored = after.dropna(subset="score")
    assert set(scored.query("score == 100")["outcome"]) == {"right"}
    assert scored[["read", "outcome"]].notna().all(axis=None)
    assert "changed" not in caplog.text


def test_a_score_that_the_reading_changes_is_announced(tmp_path, caplog):
    stored = shutil.copytree(Path(__file__).parents[1] / "store" / "format_1", tmp_path / "run")
    with closing(sqlite3.connect(stored / "results.sqlite")) as db, db:
        db.execute("UPDATE answers SET answer = '<think>Hm</think>' || answer")
        lost = db.execute("UPDATE records SET score = 0 WHERE score = 100").rowcount
    eyechart.rescore(stored, "exact", progress=False, report=False)
    assert f"{lost} stored scores changed" in caplog.text


def test_a_reference_may_be_an_options_letter():
    scored = eyechart.score("choice", ["tram", "A"], ["B", "B"], options=[VEHICLES] * 2)
    assert scored.per_sample == [100, 0]
