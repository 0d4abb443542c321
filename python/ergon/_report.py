"""A model's report, as a notebook shows it."""

import html
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path


@dataclass(frozen=True)
class Report:
    """One HTML page that needs no network."""

    html: str = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page to a file."""
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        return (
            '<iframe sandbox="allow-scripts" style="width: 100%; height: 48em; border: 0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )
