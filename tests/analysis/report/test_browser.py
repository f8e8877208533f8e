"""The report in headless Chromium, at desktop and phone width."""

import shutil

import pandas as pd
import pytest
from mixlens.analysis import compare
from samples import blobs

pytestmark = pytest.mark.slow
SHAPES = {
    "one column, one group": (30, ["x"], 1),
    "japanese": (
        200,
        ["花弁の長さ", "花弁の幅", "<script>alert(1)</script>", "very_long_name" * 6],
        3,
    ),
    "wide": (1500, [f"measurement {j}" for j in range(30)], 3),
    "many groups": (1500, ["x", "y"], 15),
}


@pytest.mark.parametrize("name", SHAPES)
def test_the_page_is_sound(name, tmp_path):
    from playwright.sync_api import sync_playwright

    n, columns, k = SHAPES[name]
    X, labels = blobs(n, len(columns), k)
    path = tmp_path / "report.html"
    compare(pd.DataFrame(X, columns=columns), k, labels).to_html(path)
    assert path.stat().st_size < 10e6
    with sync_playwright() as driver:
        page, faults = (
            driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(),
            [],
        )
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "request",
            lambda sent: sent.url.startswith(("file:", "data:")) or faults.append(sent.url),
        )
        page.goto(path.as_uri())
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert not faults
