"""The report's HTML."""

import re


def test_users_text_stays_text(result, folder):
    for html in ((folder / "report.html").read_text(), result._repr_html_()):
        assert "<script" not in html
        assert "&lt;script&gt;" in html


def test_the_report_is_self_contained_and_links_findings_to_figures(folder):
    html = (folder / "report.html").read_text()
    assert not re.search(r"(src|href)=\"(?!data:|#)", html)
    assert set(re.findall(r'href="#([^"]+)"', html)) <= set(re.findall(r'id="([^"]+)"', html))
    assert html.count("<img") == len(list((folder / "figures").iterdir())) > 10
    assert str(folder) not in html
