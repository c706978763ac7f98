"""What every report must pass in a browser."""

import base64
import json
import re
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pypdfium2


def read_pdf(page):
    return list(pypdfium2.PdfDocument(page.pdf(prefer_css_page_size=True)))


def find_unprinted_cells(page):
    """Words of tables that the printed sheets hold less often than the tables do."""
    cells = page.locator(".table :is(td, th)").all_text_contents()
    printed = "".join(sheet.get_textpage().get_text_bounded() for sheet in read_pdf(page))
    # A line may break within a word, where PDF text also loses the hyphen.
    printed = re.sub(r"[\s\-\x02\ufffe]", "", printed)
    words = Counter(word for cell in cells for word in cell.replace("-", " ").split())
    return [word for word, count in words.items() if printed.count(word) < count]


def find_small_text(page):
    """Names of the figures that have text under 9 px on a phone."""
    page.set_viewport_size({"width": 390, "height": 800})
    small = []
    for figure in page.locator("figure.plot").all():
        image = figure.locator("img")
        svg = ElementTree.fromstring(base64.b64decode(image.get_attribute("src").split(",")[1]))
        scale = image.bounding_box()["width"] / float(svg.get("viewBox").split()[2])
        styles = (node.get("style", "") for node in svg.iter())
        sizes = [float(size) for style in styles for size in re.findall(r"([\d.]+)px", style)]
        if min(sizes, default=99) * scale < 9:
            small.append(figure.get_attribute("data-name"))
    return small


def find_unstored_numbers(text, results):
    """Decimals and percentages in prose that round no number in results.json."""
    stored = json.dumps(results)
    numbers = np.abs(np.array(re.findall(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?", stored), float))
    # Thresholds and the level of intervals are not results.
    text = re.sub(r"< 0?\.\d+|95%", "", text).replace(",", "")
    return [
        found[0]
        for found in re.finditer(r"(?<![\w.])(\d*\.(\d+)|\d+(?=%))(%?)", text)
        if abs(numbers * (100 if found[3] else 1) - float(found[1])).min()
        > 0.5001 * 10 ** -len(found[2] or "")
    ]
