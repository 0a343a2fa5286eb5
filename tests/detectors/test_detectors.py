import shutil
import subprocess
import sys

import pytest
import torch
import transformers
from PIL import Image
from support import SHARED_DATA, needs_shared_data
from support.plain_transformers import photo, shown
from support.tiny_detectors import write_detector

from eyechart.core.boxes import Box
from eyechart.core.calls import Detect
from eyechart.core.errors import InputError
from eyechart.core.images import to_pixels
from eyechart.core.models import Runtime
from eyechart.detectors.owl import noun_phrases
from eyechart.detectors.pretrained import PretrainedDetector
from eyechart.study.builder import Builder

QUESTION = "Is the Cat on a mat"
OWL_QUERIES = [["a photo of a cat", "a photo of a mat"]]
QUERIES = {"grounding_dino": "is the cat on a mat.", "owlvit": OWL_QUERIES, "owlv2": OWL_QUERIES}


@pytest.fixture(scope="module", params=QUERIES)
def folder(request, tmp_path_factory):
    return write_detector(request.param, tmp_path_factory.mktemp("detector") / request.param)


def detect(source, *asked, threshold=None):
    spec = PretrainedDetector(id=str(source))
    calls = [Detect(spec, shown(pixels), question, threshold) for pixels, question in asked]
    return spec.load(Runtime()).detect(calls)


def numbers(detections):
    return [number for found in detections for number in (found.score, *found.box)]


@pytest.mark.parametrize("size", [(120, 70), (70, 120)])
def test_boxes_match_the_network_s_own_forward_pass(folder, size):
    pixels = photo(*size)
    processor = transformers.AutoProcessor.from_pretrained(folder)
    network = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(folder)
    inputs = processor(Image.fromarray(pixels), QUERIES[folder.name], return_tensors="pt")
    with torch.no_grad():
        output = network(**inputs)
    scale = torch.tensor([max(size)] * 2 if folder.name == "owlv2" else size)
    centres, sides = (output.pred_boxes[0].view(-1, 2, 2) * scale).unbind(1)
    corners = torch.cat([centres - sides / 2, centres + sides / 2], 1).tolist()
    scores = output.logits[0].max(-1).values.sigmoid().tolist()
    least = 0.4 if folder.name == "grounding_dino" else 0.1
    boxes = [Box(*box).clipped(*size) for box in corners]
    kept = [(s, *box) for s, box in zip(scores, boxes, strict=True) if s > least and box.area]
    (found,) = detect(folder, (pixels, QUESTION))
    assert len(kept) > 3
    assert numbers(found) == pytest.approx(sum(sorted(kept, reverse=True), ()), abs=0.01)


def test_the_threshold_cuts_the_list(folder):
    (every,) = detect(folder, (photo(90, 90), QUESTION), threshold=0)
    between = (every[2].score + every[3].score) / 2
    assert detect(folder, (photo(90, 90), QUESTION), threshold=between) == [every[:3]]


def test_a_batch_gives_each_question_the_boxes_that_it_gets_alone(folder):
    wide, tall = photo(120, 70), photo(70, 120, seed=1)
    asked = [
        (wide, "Dog?"),
        (tall, "Dog?"),
        (wide, "a red <|endoftext|> [SEP] bus " * 60),
        (tall, ""),
    ]
    together = detect(folder, *asked)
    assert together == [detect(folder, one)[0] for one in asked]
    assert len({str(found) for found in together}) == 4


def test_an_image_is_encoded_once_for_all_its_questions(folder):
    spec, encoded = PretrainedDetector(id=str(folder)), []
    detector = spec.load(Runtime())

    def count(module, *_):
        if type(module).__name__.endswith(("VisionEmbeddings", "ConvEncoder")):
            encoded.append(module)

    images = [shown(photo(90, 90, seed)) for seed in (0, 1)]
    with torch.nn.modules.module.register_module_forward_hook(count):
        detector.detect([Detect(spec, image, text) for text in "xyz" for image in images])
    assert len(encoded) == 2


def test_a_strategy_s_key_follows_the_detector_s_weights_and_not_their_place(folder, tmp_path):
    def key(path):
        return Builder().chain(f"grounded_cot:detector={path}").identity()

    copy = shutil.copytree(folder, tmp_path / "copy")
    assert key(copy) == key(folder)
    weights = copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"1234")
    assert key(copy) != key(folder)


def test_naming_a_detector_imports_no_torch(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "owlv2"}')
    code = (
        "import sys; from eyechart.study.builder import Builder\n"
        "Builder().chain('grounded_cot:detector=' + sys.argv[1]).identity()\n"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "False\n"


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "detr"}')
    with pytest.raises(InputError, match=r"'detr'.*Name a Grounding DINO"):
        PretrainedDetector(id=str(tmp_path)).identity()


@pytest.mark.parametrize(
    ("question", "phrases"),
    [
        (
            "What is the total amount in the invoice shown in the picture?",
            ["total amount", "invoice"],
        ),
        ("What colour is the man's T-shirt?", ["man's t-shirt"]),
        ("Is it a cat, dog or a cat?", ["cat", "dog"]),
        ("What is this?", ["what is this?"]),
    ],
)
def test_owl_is_asked_for_the_things_that_a_question_names(question, phrases):
    assert noun_phrases(question) == phrases


@pytest.mark.trained
@needs_shared_data
def test_owlvit_finds_the_bird_that_a_question_asks_about():
    sample = Builder().data(SHARED_DATA / "cub" / "samples.jsonl").load().samples[0]
    asked = to_pixels(sample.image.read()), sample.question
    (found,) = detect("google/owlvit-base-patch32", asked)
    assert found[0].box.iou(sample.boxes[0]) > 0.5
