import pickle

import pytest
from PIL import Image

from eyechart.attacks import SuppliedImages
from eyechart.core.errors import InputError
from eyechart.core.images import ImageFile
from eyechart.core.samples import Sample


def sample(id, image):
    return Sample(id, ImageFile(image), "What is it?", ("cat",))


def folder(root, *names):
    for name in names:
        (root / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (2, 2)).save(root / name)
    return SuppliedImages(path=str(root))


def test_images_are_found_by_id_or_by_the_clean_files_name(tmp_path):
    supplied = folder(tmp_path, "q1.png", "deep/photo.v2.PNG")
    (tmp_path / "q1.json").write_text("{}")
    assert supplied.supplied(sample("q1", "data/cat.jpg")).name == str(tmp_path / "q1.png")
    for id in ("q2", "q3"):
        assert supplied.supplied(sample(id, "data/photo.v2.jpg")).name == str(
            tmp_path / "deep/photo.v2.PNG"
        )


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["other.png"], r"no image .* 1\.png or 0\.png"),
        (["1.png", "1.jpg"], "Both"),
        (["0.png", "1.png"], "Both"),
        (["a/0.png", "b/0.png"], "Both"),
    ],
)
def test_a_missing_or_ambiguous_image_is_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        folder(tmp_path, *names).supplied(sample("1", "data/0.jpg"))


def test_one_file_cannot_stand_for_two_images(tmp_path):
    supplied = folder(tmp_path, "0.png")
    supplied.supplied(sample("a", "cats/0.jpg"))
    with pytest.raises(InputError, match="two images"):
        supplied.supplied(sample("b", "dogs/0.jpg"))


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no folder"):
        SuppliedImages(path=str(tmp_path / "absent")).supplied(sample("1", "0.jpg"))


def test_workers_are_not_sent_the_list_of_files(tmp_path):
    supplied = folder(tmp_path, "1.png")
    before = pickle.dumps(supplied)
    supplied.supplied(sample("1", "0.jpg"))
    assert pickle.dumps(supplied) == before
