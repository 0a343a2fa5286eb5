"""Small data files and images for the readers' tests."""

import io

import pytest
from PIL import Image

from eyechart.core.errors import InputError
from eyechart.core.images import to_pixels
from eyechart.study.builder import Builder


def png(shade):
    buffer = io.BytesIO()
    Image.new("RGB", (8, 6), (shade, 0, 0)).save(buffer, "PNG")
    return buffer.getvalue()


def put(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = png(0) if content is None else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(spec):
    return Builder().data(spec).load()


def refusal(spec):
    with pytest.raises(InputError) as caught:
        load(spec)
    return str(caught.value)


def write_hub(folder, splits, config="default"):
    """A folder in the layout of the hub: Parquet files, and a card that lists them."""
    import datasets

    card = f"---\nconfigs:\n- config_name: {config}\n  data_files:\n"
    for split, rows in splits.items():
        path = f"data/{split}-00000-of-00001.parquet"
        card += f"  - split: {split}\n    path: {path}\n"
        with_bytes = [row | {"image": {"bytes": row["image"], "path": None}} for row in rows]
        table = datasets.Dataset.from_list(with_bytes).cast_column("image", datasets.Image())
        table.to_parquet(put(folder / path, b""))
    put(folder / "README.md", card + "---\n")
    return folder


def shades(sample):
    """Which of the `png` images a sample shows."""
    return [int(to_pixels(image.read())[0, 0, 0]) for image in sample.images]


def pages(format, *shades, **options):
    first, *more = (Image.new("RGB", (32, 24), (shade, 0, 0)) for shade in shades)
    buffer = io.BytesIO()
    first.save(buffer, format, save_all=True, append_images=more, **options)
    return buffer.getvalue()
