"""Running models."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._calls import Progress, calling, keywords
from ._errors import OptionError
from ._models import HasPorts, Model, Port, Program, Stored, as_runnable, holds_program, name_of
from ._samples import as_array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def _opened(source: Model | Program | Stored) -> tuple[_native.Source, str]:
    """A file is only mapped, since the session packs or copies all that it needs of it."""
    if isinstance(source, str | os.PathLike) and holds_program(source):
        return source, name_of(source)
    runnable = as_runnable(source, mmap=True)
    return runnable._core, runnable._name


class Session(_native.Session):
    """Runs a model or a program. Threads that share one take turns; give each its own to run at once.

    For a streaming model, `carry` maps outputs to the inputs that take them in the next run. The session
    keeps that state, from zeros on, until `reset`.
    """

    def __init__(
        self,
        model: Model | Program | Stored,
        *,
        threads: int | None = None,
        carry: Mapping[str, str] | None = None,
        seed: int = 0,
        exact: bool = False,
        device: Literal["cpu", "reference"] = "cpu",
        progress: Progress = None,
    ) -> None:
        with calling(threads, progress) as call:
            options = keywords({"exact": exact, "device": device})
            super().__init__(*_opened(model), options, call, seed, dict(carry or {}))

    # `run` is inherited, so that no Python comes between a call and the library.

    @property
    def inputs(self) -> list[Port]:
        return [Port(*port) for port in self._ports()[0]]

    @property
    def outputs(self) -> list[Port]:
        return [Port(*port) for port in self._ports()[1]]


class DecoderSession(HasPorts):
    """Runs a language model token by token, and holds its cache. `len` counts the tokens in that.

    The model has the inputs `input_ids` and `past_key_values.*`, and the outputs `logits` and `present.*`.
    """

    _core: _native.Decoder

    def __init__(
        self,
        model: Model | Program | Stored,
        *,
        threads: int | None = None,
        max_length: int | None = None,
        half_cache: bool = False,
        exact: bool = False,
        progress: Progress = None,
    ) -> None:
        with calling(threads, progress) as call:
            self._core = _native.Decoder(
                *_opened(model), keywords({"exact": exact}), call, max_length, half_cache
            )

    def feed(self, tokens: ArrayLike, *, all_logits: bool = False) -> NDArray[Any]:
        """Appends a token, a sequence or a batch of them, and returns the logits that follow.

        Those are [vocabulary], or [tokens, vocabulary] with `all_logits`. A batch adds its axis in front.
        """
        ids = as_array(tokens)
        logits = self._core.feed(ids if ids.ndim > 1 else ids.reshape(1, -1), all_logits)
        logits = logits if all_logits or logits.ndim < 3 else logits[:, -1]
        return logits if ids.ndim > 1 else logits[0]

    def set_inputs(self, inputs: Mapping[str, ArrayLike]) -> None:
        """Gives other inputs for all later runs, such as an encoder's states, or a padded batch's mask."""
        self._core.set_inputs({name: as_array(value).copy() for name, value in inputs.items()})

    def rewind(self, length: int) -> None:
        """Forgets all but the first `length` tokens."""
        if length < 0:
            raise OptionError("length cannot be negative")
        self._core.rewind(length)

    def reset(self) -> None:
        """Forgets all tokens."""
        self.rewind(0)

    def __len__(self) -> int:
        return self._core.length()

    def __bool__(self) -> bool:
        return True
