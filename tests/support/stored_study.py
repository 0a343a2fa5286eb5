"""The study that the fixtures of each store format hold, and that later versions must resume."""

from eyechart.core.models import ModelInfo, ModelSpec
from support.toy_model import ToyModel

LOADS = []


class Toy(ModelSpec):
    """Its fingerprint is the same on every machine."""

    keyword = "toy"

    def describe(self):
        return ModelInfo("toy", frozenset({"images", "gradients", "embeddings"}), local=True)

    def load(self, runtime):
        LOADS.append(runtime)
        return ToyModel()


def reader(images, prompt):
    return str(images[0].getpixel((0, 0))[0] % 40)


def studies(folder):
    shared = {"data": folder / "data/samples.jsonl", "out": folder, "precision": "fp32"}
    shared |= {"strategy": ["direct", "prompt:ap", "jpeg:75"], "progress": False, "report": False}
    attacks = ["pgd:steps=3", "apgd:eps=4/255,steps=3,against=direct", "encoder_pgd:3,steps=2"]
    return [
        shared | {"model": Toy(), "perturb": ["blank", "defocus_blur:3", *attacks]},
        shared | {"model": reader, "perturb": "gaussian_noise:3"},
    ]
