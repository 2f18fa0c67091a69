"""The types of the keywords. Each is the command's option of that name; `check=False` is `--no-check`."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from ._calls import Progress

Names = str | Sequence[str]


class Common(TypedDict, total=False):
    threads: int | None
    progress: Progress
    batch: int
    carry: Mapping[str, str]
    seed: int
    image_size: int | tuple[int, int]
    image_resize: int | Literal["stretch"]
    image_filter: Literal["bilinear", "bicubic"]
    image_channels: Literal["rgb", "bgr", "grey"]
    image_layout: str
    image_range: Literal[1, 255]
    image_mean: float | Sequence[float]
    image_std: float | Sequence[float]
    exact: bool


class Rules(Common, total=False):
    enable: Names
    disable: Names
    explain: Names


class Optimize(Rules, total=False):
    check: bool
    precision: Literal["fp16", "bf16"]
    keep_float32: Names
    fake_quantize: Literal["fold", "to-qdq", "from-qdq"]
    growth_limit: int


class Calibrate(Rules, total=False):
    shard: tuple[int, int]
    exclude: Names
    growth_limit: int


class Quantize(Rules, total=False):
    mode: Literal["weights", "dynamic", "static"]
    bits: int
    block: int
    exclude: Names
    min_sqnr: float
    bits_for: Mapping[str, int]
    ratio: float
    scales: Literal["minmax", "mse"]
    error_feedback: bool
    calibrate: Literal["minmax", "percentile", "entropy", "mse"]
    percentile: float
    activations: Literal["uint8", "int8", "uint16", "int16"]
    activation_bits: int
    power_of_two: bool
    equalization: bool
    smoothing: bool
    bias_correction: bool
    simulate: bool
    print_after: Literal["partition", "annotate", "calibrate", "realize"]
    check: bool
    growth_limit: int


class Compress(Rules, total=False):
    error: float
    ratio: float
    min_sqnr: float
    closed_form: float
    tolerance: float
    iterations: int
    exclude: Names
    strip: bool
    check: bool
    growth_limit: int


class Compile(Rules, total=False):
    check: bool
    function: str
    save_graphs: str
    time_passes: bool
    strip: bool
    precision: Literal["fp32", "fp16", "bf16"]
    layout: Literal["nhwc", "nchw"]
    device: Literal["cpu", "reference"]
    on_reference: Names
    fuse: Names
    min_cluster_size: int
    optimize: bool
    expand: bool
    clean_up: bool
    hoist: bool
    cost_threshold: int
    upper_cost_threshold: int
    parallel_iterations: int
    merge_streams: bool


class Compare(Common, total=False):
    min_sqnr: float
    device: Literal["cpu", "reference"]
