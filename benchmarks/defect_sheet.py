"""A contact sheet: each defect at each severity.

python benchmarks/defect_sheet.py docs/defects.jpg [--image PHOTO] [--cell PIXELS]
"""

import argparse

from PIL import Image, ImageDraw, ImageFont, ImageOps

import eyechart
from eyechart.core.images import to_pixels
from eyechart.corruptions import GROUPS
from eyechart.data.builtin import Generated

GAP, CAPTION = 4, 16


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("--image", help="by default, a generated receipt")
    parser.add_argument("--cell", type=int, default=150)
    parser.add_argument("--only", nargs="+", default=GROUPS["defects"])
    arguments = parser.parse_args()
    pixels = to_pixels(arguments.image or Generated("receipt", 0, 3).read())
    cell, blocks = arguments.cell, 2 if len(arguments.only) > 6 else 1
    rows = -(-len(arguments.only) // blocks)
    step, block_width = cell + GAP + CAPTION, 5 * (cell + GAP) + 3 * GAP
    sheet = Image.new("RGB", (blocks * block_width, rows * step), (226, 230, 236))
    for at, name in enumerate(arguments.only):
        for severity in range(1, 6):
            x, y = at // rows * block_width + (severity - 1) * (cell + GAP) + GAP, at % rows * step
            image = Image.fromarray(eyechart.corrupt(pixels, name, severity))
            sheet.paste(ImageOps.contain(image, (cell, cell), Image.LANCZOS), (x, y + CAPTION))
            label = f"{name}:{severity}"
            ImageDraw.Draw(sheet).text((x, y + 1), label, "black", ImageFont.load_default(12))
    sheet.save(arguments.out, quality=80)


if __name__ == "__main__":
    main()
