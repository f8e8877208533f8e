"""A report as data: findings, then sections of text, figures and tables."""

import base64
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

GENERATOR = '<meta name="generator" content="mixlens">'
_MOST_ROWS = 60


@dataclass
class Image:
    name: str
    content: bytes
    kind: str
    caption: str

    @property
    def source(self) -> str:
        media = "svg+xml" if self.kind == "svg" else self.kind
        return f"data:image/{media};base64,{base64.b64encode(self.content).decode()}"


@dataclass
class Table:
    name: str
    caption: str
    headings: list[str]
    rows: list[list[str]]
    omitted: int = 0

    @classmethod
    def of(
        cls,
        name: str,
        caption: str,
        frame: pd.DataFrame,
        formats: dict[str, tuple[str, Any]],
        most: int = _MOST_ROWS,
    ) -> Table:
        """`formats` gives each column a heading, and a format or a function of the whole row."""
        formats = {key: each for key, each in formats.items() if key in frame}

        def cell(record: dict[Any, Any], key: str, style: Any) -> str:
            if pd.isna(record[key]):
                return "–"
            if isinstance(record[key], bool):
                return "yes" if record[key] else "no"
            return style(record) if callable(style) else format(record[key], style)

        rows = [
            [cell(record, key, style) for key, (_, style) in formats.items()]
            for record in frame.head(most).to_dict("records")
        ]
        headings = [heading for heading, _ in formats.values()]
        return cls(name, caption, headings, rows, max(len(frame) - most, 0))


@dataclass
class Code:
    name: str
    text: str


@dataclass
class Section:
    heading: str
    parts: list[str | Image | Table | Code]


@cache
def template(name: str) -> Any:
    return Environment(loader=PackageLoader(__package__), autoescape=True).get_template(name)


@dataclass
class Page:
    title: str
    findings: list[Any]
    about: list[str]
    sections: list[Section] = field(default_factory=list)
    provisional: bool = False

    @property
    def images(self) -> list[Image]:
        return [part for each in self.sections for part in each.parts if isinstance(part, Image)]

    def html(self) -> str:
        anchors = {getattr(part, "name", "") for each in self.sections for part in each.parts}
        return template("report.html").render(
            page=self, anchors=anchors, version=version("mixlens")
        )
