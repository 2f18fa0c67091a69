"""What Graft raises and warns of."""

import re


class Error(Exception):
    """The base of all that Graft raises."""

    __module__ = "graft"


class FileError(Error):
    """A model, a program or statistics cannot be read."""

    __module__ = "graft"


class SamplesError(Error):
    """The samples, or the inputs of a run, do not suit the model."""

    __module__ = "graft"


class CheckError(Error):
    """The result would be too far from the original. The model is as it was."""

    __module__ = "graft"


class OptionError(Error, ValueError):
    """An option is unknown or wrong, or does not go with another."""

    __module__ = "graft"

    def __init__(self, message: str) -> None:
        super().__init__(re.sub(r"(?<![^ ])--(no-)?([a-z0-9-]+)", _as_keyword, message))


class GraftWarning(UserWarning):
    """The work was done, but something about it should be known."""

    __module__ = "graft"


def _as_keyword(option: re.Match[str]) -> str:
    name = "samples" if option[2] == "data" else option[2].replace("-", "_")
    return f"{name}=False" if option[1] else name
