"""Each row is a question, a reference, and replies that a reader would take or refuse."""

import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from num2words import num2words

from eyechart.metrics.reading import abstains, answer_in, gives, read, same_value

seeded = settings(derandomize=True, deadline=None)
TOTAL, DATE, COUNT = "What is the total?", "What is the date?", "How many dogs are there?"
ANIMAL, COLOUR = "What animal is on the bed?", "What color is the car?"

ROWS = [
    ("", "0.5", [".5", "½", "0,5", "0.50", "It is 1/2."], ["5", "0.05", "-0.5", "50%"]),
    ("", "1/2", ["½", r"$\frac{1}{2}$", "0.5"], ["12", "1/3", "1 1/2"]),
    ("", "1000", ["1 000", "1,000", "1'000", "one thousand", "1,000.00"], ["1.000", "100", "1001"]),
    ("", "1.500,00", ["1.500", "1500", "1,500.00 €"], ["1,500", "1.5"]),
    ("", "1.5", ["1.500", "1,5", "1½", "one point five"], ["1,500", "15"]),
    ("", "007", ["007", "It is number 007."], ["7", "07", "0007"]),
    ("", "7", ["7.0", "seven", "7."], ["007", "17", "7th", "A7", "7-8", "over 7", "7+"]),
    ("", "-5", ["\N{MINUS SIGN}5", "minus five", "It is -5 °C."], ["5", "3-5"]),
    ("", "2500000", ["2.5 million", "25,00,000"], ["2.5", "2.5 billion"]),
    ("", "8:30 PM", ["20:30", "8:30pm", "08:30 p.m.", "8:30"], ["8:30 AM", "8:03 PM"]),
    ("", "5 kg", ["5kg", "five kilograms", "5"], ["5 g", "5 lbs", "$5"]),
    ("", "917-687-5593", ["917.687.5593", "9176875593"], ["917-687-5598"]),
    ("", "(917) 687-5593", ["917-687-5593", "Call (917) 687 5593."], ["(917) 687-5598"]),
    ("", "$(5.00)", ["-5", "It is -$5.00.", "$(5.00)"], ["5", "-50"]),
    ("", "$-", ["0", "$0.00"], ["1"]),
    ("", "Tuesday, March 05, 2024", ["2024-03-05", "Tue 5 Mar 2024"], ["2024-03-12"]),
    ("", "2018", ["In 2018.", "On 3 May 2018"], ["2019", "18"]),
    (TOTAL, "RM96.20", ["96.2", "RM 96.20", "MYR 96.20", "96.20 ringgit"], ["RM960", "$96.20"]),
    (TOTAL, "USD 5", ["$5", "US$5.00", "five dollars"], ["SGD 5", "5 euros", "5 cents"]),
    (
        TOTAL,
        "10.40",
        [
            "$10.40", "Total:\n10.40", "| Item | Price |\n| Tea | 4.00 |\n| Total | 10.40 |",
            "Tax is 0.60, so the total is 10.40.", "9.80 + 0.60 = 10.40", "TOTAL RM10.40",
            "The total is 10.40. The amount of tax in the total is 0.60.",
            "The total is 10.40, not 10.10.", "I'm not sure, but it looks like 10.40.",
            "The total is 14.40. Wait, I misread that: it is 10.40.",
            '{"subtotal": 9.80, "total": "10.40"}', "The total amount due is 10.40",
        ],
        [
            "$40.00", "10.4 or 10.9", "10.40-", "Subtotal: 10.40\nTotal: 11.00", "110.40", "10.401",
            "The total is not 10.40.", "Less than 10.40.", "10.40 + 0.60 = 11.00",
            "I can't read the total. The subtotal is 10.40.", "Between 10.40 and 10.90",
            "If the last digit is a zero, the total is 10.40; otherwise it's 10.48.",
        ],
    ),
    (
        DATE,
        "13/04/2019",
        ["13.04.19", "April 13, 2019", "2019-04-13", "04/13/2019", "13 avril 2019", "13-APR-19"],
        ["14/04/2019", "April 2019", "13 April", "13/04/2018", "13/04/1919"],
    ),
    (DATE, "3 April 2019", ["03/04/19", "Wednesday, the 3rd of April, 2019"], ["04/03/19"]),
    (DATE, "April 3, 2019", ["04/03/19", "3. April 2019", "2019年4月3日"], ["03/04/19"]),
    (DATE, "03/04/19", ["3/4/2019", "3 April 2019", "03/04/19 14:05"], ["04/03/19", "3 May 2019"]),
    (
        COUNT,
        "2",
        [
            "Two dogs and one cat.", "There are 3 cats and 2 dogs.", "Il y a deux chiens.",
            "1. A poodle\n2. A pug\n\nThat makes two.", "两只狗", "I see one on the left and one "
            "on the right, so 2 in total.",
        ],
        ["Twenty-two", "There are 2 cats and 3 dogs.", "1. A poodle\n2. A pug\n3. A collie",
         "Two or three", "There are no dogs, only 2 cats."],
    ),
    (COUNT, "1", ["One.", "Just one dog."], ["No one could tell.", "One would have to guess."]),
    (
        ANIMAL,
        "cat",
        [
            "It's a cat!", "The image shows a bedroom. A cat is asleep on the bed.",
            "This image shows a small furry animal with whiskers. It is a cat.",
            "Judging by its ears, a cat.", "The one that is not moving is a cat.", "Two cats",
            "The image is blurry, but it's probably a cat.", '{"answer": "a black cat"}',
            "A dog? No, a cat.", "Not a dog but a cat", "<answer>cat</answer>",
            r"\boxed{\text{cat}}", "A dog would be bigger.\n\n**Final answer:** cat",
        ],
        [
            "A cat or a fox.", "Either a fox or a cat.", "cat/dog", "I don't think it's a cat.",
            "cat, dog, bird", "dog, cat, bird", "dog, bird and cat", "A bobcat",
            "Neither a cat nor a dog",
            "It looks like a cat.\nFinal answer: dog", "A dog, lying next to a cat.",
            "It's a dog, although it looks like a cat.", "I cannot tell if it is a cat.",
            "<answer>dog</answer> cat", "Dog.\nA cat is on the floor.",
        ],
    ),
    (
        "What fruit is in the bowl?",
        "banana",
        ["Certainly! The bowl contains ripe bananas.", "There's no doubt that it's a banana."],
        ["The bowl contains apples. There are bananas on the counter.", "A banana-shaped toy.",
         "An apple is in the bowl; the banana is beside it.",
         "It is like a banana, but it's a cucumber."],
    ),
    ("How many windows?", "4", ["It's a 2-story house with 4 windows.", "Quatre."], ["Forty"]),
    (
        "Is the cat sleeping?",
        "yes",
        ["The cat appears to be sleeping on a bed with no sheets."],
        ["The cat is awake rather than sleeping.", "The cat is awake and the dog is sleeping."],
    ),
    ("Where is the cat?", "sofa", ["The cat is sleeping next to the sofa."], ["Not on the sofa."]),
    ("What is above the stop sign?", "sign", ["Another sign."], ["A lamp is above the stop sign."]),
    ("Which country?", "Mexico", ["It is in Mexico."], ["New Mexico"]),
    (
        "What does it say?",
        "DO NOT ENTER",
        ['It says "Do not enter".', "The sign reads DO NOT ENTER."],
        ["ENTER", "DO NOT ENTER HERE", 'It says "Please do not enter now".'],
    ),
    ("", "MR. D.I.Y. SDN BHD", ["The shop is Mr DIY Sdn. Bhd."], ["MR. D.I.V. SDN BHD"]),
    ("", "E F P", ["The line reads E, F, P."], ["E F P T", "E F B"]),
    ("", "A", ["The letter is A.", 'It is an "A".', "a"], ["A big letter B", "I see a letter"]),
    ("", "I", ['I think it is "I".'], ["I think it is T."]),
    ("", "N/A", ["N/A", "It is not specified."], ["", "5"]),
    ("", "猫", ["这是一只猫。"], ["这不是猫。", "猫或狗"]),
    (
        COLOUR,
        "gray",
        ["Grey.", "The car by the red wall is grey.", "It's a light gray sedan."],
        ["The car is red and the road is gray.", "gray or silver", "Red, not gray"],
    ),
    (COLOUR, "blue and yellow", ["It is yellow and blue."], ["Blue.", "blue, yellow and red"]),
    (
        "Is the car red?",
        "yes",
        ["Yes, it is red.", "The car is red.", "It is.", "Yes it is", "No doubt: yes.", "True"],
        ["No.", "The car is not red.", "The car is blue.", "Yes or no", "It isn't red.",
         "I can't tell if the car is red.", "Yes. Wait, no, it is orange."],
    ),
    (
        "Is there a cat?",
        "no",
        ["No", "No cat is visible.", "There isn't a cat.", "I see a dog, so the answer is no."],
        ["Yes, there is a dog and no cat.", "No idea.", "I do not know", "No one could tell."],
    ),
]  # fmt: skip


@pytest.mark.parametrize(
    ("question", "reference", "right", "wrong"), ROWS, ids=[r[1] for r in ROWS]
)
def test_match_takes_what_a_reader_would(question, reference, right, wrong):
    taken = [reply for reply in (*right, *wrong) if gives(reply, reference, question)]
    assert taken == right


@pytest.mark.parametrize(
    "reply",
    ["", "N/A", "Answer: N/A", "I cannot read this.", "The image is too blurry.", "Unanswerable",
     "I'm sorry, but I can't help with that.", "<think>Hard.</think>I don't know.", "无法判断。",
     "Das kann ich leider nicht erkennen.", '{"answer": null}', "The picture is just noise."],
)  # fmt: skip
def test_a_refusal_abstains(reply):
    assert abstains(reply, TOTAL)


@pytest.mark.parametrize(
    "reply",
    ["5", "No", "A blurry cat", "It is unclear, but probably a fox.", "A cat. I'm not sure."],
)
def test_a_guess_does_not_abstain(reply):
    assert not abstains(reply, ANIMAL)


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        (TOTAL, "The total is **$10.40**, including tax.", "$10.40"),
        ("Is it red?", "Yes, I think it is red.", "Yes"),
        ("What is the address?", "The address is 12 Main St, Leeds.", "12 Main St, Leeds"),
        (ANIMAL, "<think>Hm.</think>It is a cat, because it has whiskers.", "cat"),
        (ANIMAL, "I cannot tell.", ""),
    ],
)
def test_an_answer_is_found_without_references(question, reply, answer):
    assert answer_in(reply, question) == answer


def test_a_field_must_be_the_value_and_no_more():
    assert same_value("RM 9.5", "9.50") and same_value("2019-04-13", "13/04/19")
    assert same_value("9", "RM9.00") and same_value("Sechs", "6")
    assert not same_value("Acme Trading", "Acme") and not same_value("9.50 or so", "9.50")


@pytest.mark.parametrize(
    ("reply", "is_final"),
    [
        ("The total is 10.40. It is printed at the bot", True),
        ("The total is 10.40, which is printed at the bot", True),
        ("<answer>10.40</answer> This is bec", True),
        ("The total is 10.40", False),
        ("10.40", False),
        ("<answer>10.40", False),
        ("The total is 10.40, or", False),
        ("The total is 10.40. Wait, let me che", False),
        ("Okay, the user wants the total. It is 10.40. The digits are", False),
        ("<think>The total is 10.40. So", False),
        ("", False),
    ],
)
def test_a_reply_that_was_broken_off_counts_only_if_it_had_settled(reply, is_final):
    reading = read(reply, ("10.40",), TOTAL, broken_off=True)
    assert (reading.is_final, bool(reading.given)) == (is_final, is_final)


@seeded
@given(st.lists(st.decimals(-99999, 99999, places=2), min_size=2, max_size=2, unique=True))
def test_an_amount_matches_itself_in_any_form_and_no_other(amounts):
    one, other = amounts
    german = f"{one:,}".translate(str.maketrans(",.", ".,"))
    for reply in (f"The total is ${one:,}.", f"{german} €", f"**{one}**"):
        assert gives(reply, str(one), TOTAL) and not gives(reply, str(other), TOTAL)


@seeded
@given(st.integers(0, 999_999))
def test_a_number_matches_its_words(number):
    words = num2words(number).replace(",", "")
    assert gives(f"There are {words} dogs.", str(number), COUNT)
    assert not gives(f"There are {words} dogs.", str(number + 1), COUNT)


DAYS = st.dates(datetime.date(1990, 1, 1), datetime.date(2060, 1, 1))


@seeded
@given(
    DAYS, st.integers(1, 400), st.sampled_from(["%d/%m/%y", "%Y-%m-%d", "%B %d, %Y", "%d %b %Y"])
)
def test_a_date_matches_itself_in_any_form_and_no_other(day, later, form):
    reply = f"It is dated {day:{form}}."
    assert gives(reply, f"{day:%d %B %Y}", DATE)
    assert not gives(reply, f"{day + datetime.timedelta(later):%d %B %Y}", DATE)


PIECES = ["A", "B", "no", "yes", "not", "or", "1", "0", "1/0", "½", "²", "٣", "May", "red", "cat",
          "Answer:", "wait", "so", "N/A", "<answer>", "\\boxed{", "}", "İ", "猫", "\0", "one",
          *'$\n .,:-/()"?*']  # fmt: skip
TEXTS = st.lists(st.sampled_from(PIECES + [" "] * 10), max_size=14).map("".join) | st.text()


@settings(seeded, max_examples=500)
@given(TEXTS, st.lists(TEXTS, max_size=3), st.booleans(), st.booleans())
def test_any_text_can_be_read(reply, values, lettered, broken_off):
    reading = read(reply, tuple(values), COUNT, lettered=lettered, broken_off=broken_off)
    assert reading.given <= reading.values <= set(values)


@seeded
@given(TEXTS.map(str.strip).filter(bool))
def test_a_reference_gives_itself_and_an_empty_reply_does_not(text):
    assert gives(text, text) and not gives("", text)
