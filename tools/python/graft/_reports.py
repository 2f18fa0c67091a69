"""What a job found."""

import html
import json
from collections.abc import Callable
from typing import Any

from . import _native
from ._calls import calling
from ._models import Model


def _with_infinities(members: dict[str, Any]) -> dict[str, Any]:
    def is_infinite(name: str, value: object) -> bool:
        return value in ("inf", "-inf") and any(word in name for word in ("sqnr", "noise", "kl_", "perplex"))

    return {name: float(value) if is_infinite(name, value) else value for name, value in members.items()}


class Report:
    """Prints as the command does, and in a notebook shows the page of `--report`.

    It holds on to the models and the samples that the page needs.
    """

    def __init__(
        self, said: _native.Outcome, private_paths: list[str], size: Callable[[], int] = lambda: 0
    ) -> None:
        self._said = said
        self._private_paths = private_paths
        self._size = size
        self._page: str | None = None
        self.details: dict[str, Any] = json.loads(said.json, object_hook=_with_infinities)
        """All the figures, as under the command's `--json`."""

    @property
    def status(self) -> str:
        """The verdict of the check: "passed", "degraded" or "not checked"."""
        return str(self.details.get("check", self.details)["status"])

    @property
    def sqnr(self) -> float | None:
        """That of the worst output, in dB. It measures accuracy only if there were samples."""
        worst: float | None = self.details.get("check", self.details)["worst_sqnr"]
        return worst

    def to_html(self) -> str:
        """A page that needs no other file. Making it times both models and compares their layers."""
        if not self._said.has_page:
            return f'<!DOCTYPE html>\n<meta charset="utf-8">\n<pre>{html.escape(str(self))}</pre>\n'
        if self._page is None:
            with calling(None) as call:
                self._page = self._said.page("the result", self._size(), self._private_paths, call)
        return self._page

    def _repr_html_(self) -> str:
        if not self._said.has_page:
            return f"<pre>{html.escape(str(self))}</pre>"
        # A frame keeps the page's style out of the notebook.
        style = "width: 100%; height: 42rem; border: 0"
        return (
            f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'
        )

    def __repr__(self) -> str:
        return self._said.text.rstrip("\n")


class ModelReport(Report):
    """The report of a job that makes a model."""

    def __init__(self, said: _native.Outcome, private_paths: list[str], model: Model) -> None:
        made = model.copy()
        super().__init__(said, private_paths, lambda: len(made.to_bytes()))
        self.model = model
        """The result. If the job was given a Model, it is that one."""
