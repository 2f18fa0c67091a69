"""The command's jobs, as functions. Their keywords are its options."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from . import _native
from ._calls import calling, keywords, warn
from ._errors import CheckError, OptionError
from ._models import FilePath, Model, Program, Stored, as_model, as_runnable
from ._reports import ModelReport, Report
from ._samples import Samples, store_of
from ._statistics import Statistics

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import _options


@contextmanager
def _request(samples: Samples | None, options: Mapping[str, Any]) -> Iterator[_native.Request]:
    given = dict(options)
    if samples is None:
        samples = given.pop("data", None)
    elif "data" in given:
        raise OptionError("data is another name for samples; give only one")
    store = None
    with calling(given.pop("threads", None), given.pop("progress", None)) as call:
        if isinstance(samples, str | os.PathLike):
            given["data"] = os.fspath(samples)
        elif samples is not None:
            store = store_of(samples)
        yield _native.Request(call, keywords(given), store)


def _paths(*sources: object) -> list[str]:
    return [os.fspath(each) for each in sources if isinstance(each, str | os.PathLike)]


def _heed(said: _native.Outcome) -> None:
    if said.failure:
        raise CheckError(said.failure)
    if said.doubt:
        warn(said.doubt)


def _merged(stats: Statistics | FilePath | Iterable[Statistics | FilePath]) -> Statistics:
    parts = [stats] if isinstance(stats, Statistics | str | os.PathLike) else list(stats)
    if not parts:
        raise OptionError("stats is empty")
    return Statistics.merge(
        *(each if isinstance(each, Statistics) else Statistics.load(each) for each in parts)
    )


def optimize(
    model: Model | Stored, samples: Samples | None = None, **options: Unpack[_options.Optimize]
) -> ModelReport:
    """Simplifies a model, and checks on the samples, or on made-up inputs, that its answers stay.

    A Model changes in place. For a path, bytes or a ModelProto, the result is the report's `model`.
    """
    model = as_model(model)
    with _request(samples, options) as request:
        made, said = _native.optimize(model._core, model._name, request)
    _heed(said)
    model._core = made
    return ModelReport(said, _paths(samples), model)


def quantize(
    model: Model | Stored,
    samples: Samples | None = None,
    *,
    stats: Statistics | FilePath | Iterable[Statistics | FilePath] | None = None,
    **options: Unpack[_options.Quantize],
) -> ModelReport:
    """Turns a model's weights into integers, and with samples or `stats` its arithmetic too.

    A Model changes in place. For a path, bytes or a ModelProto, the result is the report's `model`.
    """
    model = as_model(model)
    gathered = None if stats is None else _merged(stats)._core
    with _request(samples, options) as request:
        made, said = _native.quantize(model._core, model._name, request, gathered)
    _heed(said)
    model._core = made
    return ModelReport(said, _paths(samples), model)


def calibrate(model: Model | Stored, samples: Samples, **options: Unpack[_options.Calibrate]) -> Statistics:
    """Gathers the activations' ranges on one shard of the samples, for `quantize(stats=...)`."""
    model = as_model(model)
    with _request(samples, options) as request:
        return Statistics(_native.calibrate(model._core, model._name, request))


def compress(
    model: Model | Stored, samples: Samples | None = None, **options: Unpack[_options.Compress]
) -> Program:
    """Makes a program whose weights are rounded and entropy coded."""
    model = as_model(model)
    with _request(samples, options) as request:
        made, said = _native.compress(model._core, model._name, request)
    _heed(said)
    return Program(made, model._name, Report(said, _paths(samples)))


def compile(
    model: Model | Stored, samples: Samples | None = None, **options: Unpack[_options.Compile]
) -> Program:
    """Makes a program for Graft's runtime, and checks that it gives the model's answers."""
    model = as_model(model)
    with _request(samples, options) as request:
        made, said = _native.compile(model._core, model._name, request)
    _heed(said)
    return Program(made, model._name, Report(said, _paths(samples)))


def compare(
    reference: Model | Program | Stored,
    candidate: Model | Program | Stored,
    samples: Samples | None = None,
    **options: Unpack[_options.Compare],
) -> Report:
    """Measures how far the candidate's outputs are from the reference's."""
    first, second = as_runnable(reference), as_runnable(candidate)
    with _request(samples, options) as request:
        said = _native.compare(first._core, first._name, second._core, second._name, request)
    _heed(said)
    return Report(said, _paths(samples))
