"""What surrounds each call of the library: threads, progress, messages and options."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from . import _native
from ._errors import GraftWarning, OptionError

Progress = bool | Callable[[str, float | None], object] | None
Keywords = dict[str, bool | list[str]]

os.register_at_fork(after_in_child=_native.forked)


def warn(message: str) -> None:
    """Blames the first caller outside this package."""
    level, frame = 1, sys._getframe()
    own = (Path(__file__).parent, Path(contextmanager.__code__.co_filename))
    while frame.f_back and any(Path(frame.f_code.co_filename).is_relative_to(place) for place in own):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, GraftWarning, stacklevel=level)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def calling(threads: int | None = 1, progress: Progress = None) -> Iterator[_native.Call]:
    if threads is not None and threads < 1:
        raise OptionError("threads must be at least 1")
    draws_bar = _is_watched() if progress is None else progress is True
    call = _native.Call(threads or 0, draws_bar, progress if callable(progress) else None)
    try:
        yield call
    finally:
        for is_warning, message in call.messages():
            if is_warning:
                warn(message)
            else:
                logging.getLogger("graft").info("%s", message)


def _spelled(name: str, value: object) -> bool | list[str]:
    if isinstance(value, bool):
        return value
    if isinstance(value, Mapping):
        return [f"{key}{':' if name == 'carry' else '='}{each}" for key, each in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str):
        parts = [str(each) for each in value]
        return ["/".join(parts)] if name == "shard" else parts
    return [str(value)]


def keywords(options: Mapping[str, object]) -> Keywords:
    """The options as the command spells their values. None leaves the default."""
    return {name: _spelled(name, value) for name, value in options.items() if value is not None}
