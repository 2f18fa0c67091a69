"""Images as `--data`. Pillow says what the model should be given, and a model that does nothing shows it."""

import struct
from pathlib import Path

import numpy as np
import pytest
from command import Command
from image_files import (
    bmp_variants,
    encoded,
    jpeg_variants,
    orientation_variants,
    other_variants,
    patched,
    picture,
    raw_png,
)
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps


def put(folder: Path, name: str, contents: Image.Image | bytes) -> str:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(contents if isinstance(contents, bytes) else encoded(contents, "PNG"))
    return name


def identity(graft: Command, port: str = "uint8[n, h, w, 3]") -> str:
    return graft.model(f"g ({port} x) => ({port} y) {{ y = Identity(x) }}")


def fed(graft: Command, data: str, *options: object, port: str = "uint8[n, h, w, 3]") -> np.ndarray:
    return graft.outputs(identity(graft, port), data, *options)["y"]


def refusal(
    graft: Command, data: str, *options: object, port: str = "uint8[n, h, w, 3]", status: int = 1
) -> str:
    done = graft("run", identity(graft, port), "--data", data, "-o", "o.npz", *options, status=status)
    assert not (graft.folder / "o.npz").exists()
    return done.stderr.splitlines()[-1]


def assert_within(levels: int, found: np.ndarray, expected: Image.Image) -> None:
    assert_allclose(found.astype(int), np.asarray(expected, int), rtol=0, atol=levels, strict=True)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *[("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
        ("PNG", "P", {"transparency": 3}),
        *[("BMP", mode, {}) for mode in ("RGB", "RGBA", "L", "P", "1")],
        *[("JPEG", mode, {}) for mode in ("RGB", "L", "CMYK")],
        *[("GIF", mode, {}) for mode in ("P", "L")],
        ("GIF", "P", {"transparency": 47, "interlace": False}),
        *[("WEBP", mode, {"lossless": lossless}) for mode in ("RGB", "RGBA") for lossless in (False, True)],
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "RGB", {"subsampling": 0, "restart_marker_blocks": 1}),
        ("JPEG", "RGB", {"keep_rgb": True}),
    ],
)
def test_every_kind_of_pixel(graft: Command, kind: str, mode: str, options: dict[str, object]) -> None:
    image = picture().convert(mode)
    if mode.endswith("A"):
        image.putalpha(picture(seed=1).convert("L"))
    name = put(graft.folder, f"a.{kind}", encoded(image, kind, **options))
    expected = Image.open(graft.folder / name).convert("RGB")
    assert_within(0, fed(graft, name)[0], expected)


@pytest.mark.parametrize("variants", [bmp_variants, jpeg_variants, other_variants, orientation_variants])
def test_files_from_the_wild_whatever_their_name(graft: Command, variants) -> None:
    for name, contents in variants().items():
        file = put(graft.folder, f"{name}.jpg", contents)
        expected = ImageOps.exif_transpose(Image.open(graft.folder / file)).convert("RGB")
        assert variants is not orientation_variants or expected.size == (20, 28), name
        # From 5 or 6 bits to 8, Pillow rounds down and others to the nearest.
        assert_within(1 if name in ("555", "565") else 0, fed(graft, file)[0], expected)


@pytest.mark.parametrize(("channels", "colour"), [(1, 0), (3, 2)])
def test_sixteen_bits_keep_their_upper_eight(graft: Command, channels: int, colour: int) -> None:
    deep = np.random.default_rng(0).integers(0, 65536, (4, 5, channels)).astype(">u2")
    name = put(
        graft.folder, "a.png", raw_png(4, 5, b"".join(b"\0" + row.tobytes() for row in deep), 16, colour)
    )
    assert_array_equal(fed(graft, name)[0], np.broadcast_to(deep >> 8, (4, 5, 3)))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("byte_order", "<>")
def test_exif_orientation(graft: Command, kind: str, byte_order: str) -> None:
    for orientation in range(10):  # 0 and 9 mean nothing.
        exif = Image.Exif()
        exif.endian = byte_order
        exif.update({0x10F: "A camera", 0x112: orientation})
        file = encoded(picture(), kind, exif=exif)
        assert (b"II*\0" if byte_order == "<" else b"MM\0*") in file
        put(graft.folder, f"d/{orientation}.{kind}", file)
    found = graft.outputs(identity(graft), "d")
    for orientation in range(10):
        expected = ImageOps.exif_transpose(Image.open(graft.folder / f"d/{orientation}.{kind}"))
        assert_within(0, found[f"y/{orientation}"][0], expected)


def test_what_surrounds_a_jpeg_does_not_matter(graft: Command) -> None:
    plain = encoded(picture(), "JPEG")
    put(graft.folder, "d/1.jpg", plain)
    put(graft.folder, "d/2.jpg", plain + b"\xff\xd8 a video, as phones append")
    put(graft.folder, "d/3.jpg", encoded(picture(), "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f"))
    put(graft.folder, "d/4.jpg", encoded(picture(), "JPEG", comment=encoded(picture(8, 8), "JPEG")))
    put(graft.folder, "d/5.png", plain)
    found = fed(graft, "d")
    assert_array_equal(found, np.broadcast_to(found[0], (5, 20, 28, 3)))


def test_a_picture_under_the_name_of_another_format_or_of_none(graft: Command) -> None:
    for i, name in enumerate(["d/1.HEIC", "d/2", "download.php"]):
        put(graft.folder, name, picture(seed=i))
    put(graft.folder, "d/makes", b"BMW, Fiat")
    assert_array_equal(fed(graft, "d"), [picture(seed=0), picture(seed=1)])
    assert_array_equal(fed(graft, "download.php")[0], picture(seed=2))


def centre_crop(image: Image.Image, height: int, width: int) -> Image.Image:
    top, left = round((image.height - height) / 2), round((image.width - width) / 2)
    return image.crop((left, top, left + width, top + height))


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize(
    ("own", "sides", "options", "scaled"),
    [
        ((97, 131), "24, 24", [], (24, 32)),
        ((131, 97), "24, 24", ["--image-resize", 29], (39, 29)),
        ((97, 131), "24, 24", ["--image-resize", 27], (27, 36)),
        ((97, 131), "16, 40", [], (29, 40)),
        ((97, 131), "16, 40", ["--image-resize", "stretch"], (16, 40)),
        ((5, 7), "24, 24", [], (24, 33)),
        ((1, 1), "3, 4", [], (4, 4)),
        ((97, 131), "h, w", ["--image-size", "30x20"], (30, 40)),
        ((97, 131), "h, w", ["--image-resize", 30], (30, 40)),
        ((97, 131), "32, w", [], (32, 43)),
    ],
)
def test_scaling_and_cropping(
    graft: Command,
    method: str,
    own: tuple[int, int],
    sides: str,
    options: list[object],
    scaled: tuple[int, int],
) -> None:
    name = put(graft.folder, "a.png", picture(*own))
    options = [*options, "--image-filter", method, "--image-layout", "nhwc"]
    found = fed(graft, name, *options, port=f"uint8[1, {sides}, 3]")[0]
    kept = (30, 20) if "--image-size" in options else scaled if "w" in sides else map(int, sides.split(","))
    expected = centre_crop(picture(*own).resize(scaled[::-1], Image.Resampling[method.upper()]), *kept)
    assert_within(1, found, expected)
    assert np.mean(found != np.asarray(expected)) < 0.02


@pytest.mark.parametrize(
    ("port", "options", "arrange"),
    [
        ("float[n, 3, 20, 28]", [], lambda x: x.transpose(0, 3, 1, 2) / 255),
        ("float[n, c, 20, 28]", [], lambda x: x.transpose(0, 3, 1, 2) / 255),
        ("float[n, c, h, w]", ["--image-layout", "nchw"], lambda x: x.transpose(0, 3, 1, 2) / 255),
        ("float16[2, 20, 28, 3]", [], lambda x: x / 255),
        ("uint8[1, 3, h, w]", ["--image-channels", "bgr"], lambda x: x.transpose(0, 3, 1, 2)[:, ::-1]),
        ("uint8[3, 20, 28]", [], lambda x: x.transpose(0, 3, 1, 2)),
        ("uint8[20, 28, 3]", [], lambda x: x),
        (
            "float[n, 20, 28, 3]",
            ["--batch", 3, "--image-mean", 0.5, "--image-std", 0.5],
            lambda x: x / 127.5 - 1,
        ),
        (
            "float[n, 20, 28, 3]",
            ["--image-mean", "[0.485, 0.456, 0.406]", "--image-std", "0.229,0.224,0.225\r"],
            lambda x: (x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
        ),
        (
            "float[n, 20, 28, 3]",
            ["--image-range", 255, "--image-channels", "bgr", "--image-mean", "104,117,123"],
            lambda x: x[..., ::-1] - np.array([104, 117, 123]),
        ),
    ],
)
def test_layouts_and_values(graft: Command, port: str, options: list[object], arrange) -> None:
    for i in range(4):
        put(graft.folder, f"d/{i}.png", picture(seed=i))
    found = fed(graft, "d", *options, port=port)
    expected = arrange(np.stack([picture(seed=i) for i in range(4)])).astype(found.dtype)
    assert_allclose(found, expected, rtol=0, atol=1e-6, strict=True)


@pytest.mark.parametrize("shape", ["1, 1, 20, 28", "1, 20, 28, 1", "n, 20, 28"])
def test_one_channel_is_grey(graft: Command, shape: str) -> None:
    found = fed(graft, put(graft.folder, "a.png", picture()), port=f"uint8[{shape}]")
    assert_within(1, found.squeeze(), picture().convert("L"))


def test_a_folder_as_people_leave_it(graft: Command) -> None:
    names = ["cats/2.PNG", "cats/10.png", "cats/old.jpg/1.png", "dogs and wölfe/犬 1.Png", "last.png"]
    folder = graft.folder / "my phötos"
    for i, name in enumerate(names):
        put(folder, name, picture(seed=i))
    for stray in (
        ".DS_Store",
        "__MACOSX/cats/._2.PNG",
        ".cache/1.png",
        "Thumbs.db",
        "labels.txt",
        "cats/3.HEIC",
    ):
        put(folder, stray, b"no picture")
    put(graft.folder, "neighbour/1.png", picture())
    (folder / "cats/loop").symlink_to(folder)
    (folder / "cats/up").symlink_to(graft.folder)
    (folder / "same cats").symlink_to("cats")
    (folder / "linked").symlink_to("../neighbour")
    (folder / "itself").symlink_to("itself")
    assert_array_equal(fed(graft, "my phötos/"), [*(picture(seed=i) for i in range(5)), picture()])

    arguments = ["run", "m.onnx", "--data", "my phötos", "-o", "o.npz"]
    warning, note = graft(*arguments).stderr.splitlines()
    assert "warning: reading my phötos: cannot decode 1 image (my phötos/cats/3.HEIC)" in warning
    assert "ignored 3 other files (such as my phötos/Thumbs.db)" in note
    assert graft(*arguments, "--quiet").stderr.splitlines() == [warning]


def test_a_line_tells_the_settings(graft: Command) -> None:
    arguments = [
        "run",
        identity(graft, "float[n, 3, 8, 9]"),
        "--data",
        put(graft.folder, "a.png", picture()),
        "-o",
        "o.npz",
    ]
    assert graft(*arguments, "--image-resize", 12, "--image-std", 0.25).stderr == (
        "graft: note: reading a.png: 1 image, shorter side scaled to 12 (bilinear), centre cropped to 8x9; "
        "nchw, rgb, float32 from 0 to 1, mean [0, 0, 0], deviation [0.25, 0.25, 0.25]\n"
    )
    assert "pixels go in as 0 to 1" in graft(*arguments, "--quiet").stderr
    assert graft(*arguments, "--quiet", "--image-range", 1).stderr == ""


def test_images_beside_arrays(graft: Command) -> None:
    put(graft.folder, "d/a.png", picture())
    np.save(graft.folder / "d/b.npy", np.asarray(picture(seed=1)))
    assert_array_equal(fed(graft, "d")[0], picture(seed=1))
    assert "both arrays and images" in graft("run", "m.onnx", "--data", "d", "-o", "o.npz", "--quiet").stderr
    assert_array_equal(fed(graft, "d", "--image-channels", "rgb")[0], picture())


def test_each_folder_is_a_stream(graft: Command) -> None:
    for name in ("a/1.png", "a/2.png", "b/1.png"):
        put(graft.folder, f"d/{name}", Image.new("L", (2, 2), 7))
    model = graft.model(
        "g (float[1, 1, 2, 2] x, float[1, 1, 2, 2] h) => (float[1, 1, 2, 2] y) { y = Add(x, h) }"
    )
    assert graft.outputs(model, "d", "--carry", "y:h", "--image-range", 255)["y"][:, 0, 0, 0].tolist() == [
        7,
        14,
        7,
    ]
    assert "fix the others with --set" in graft.error("run", model, "--data", "d", "-o", "o.npz")


def test_a_fixed_batch_leaves_images_out_only_of_calibration(graft: Command) -> None:
    for i in range(5):
        put(graft.folder, f"d/{i}.png", picture(seed=i))
    assert "leaves out the last 1 of 5" in refusal(graft, "d", port="float[2, 3, 8, 8]")
    done = graft("calibrate", "m.onnx", "--data", "d", "-o", "o.stats")
    assert "leaves out the last 1 of 5" in done.stderr
    assert "4 images" in done.stderr


@pytest.mark.parametrize(
    ("port", "options", "status", "fragment"),
    [
        ("float[n, 784]", "", 1, "not the shape of an image"),
        ("float[n, 4, 8, 8]", "", 1, "not the shape of an image"),
        ("int64[n, 3, 8, 8]", "", 1, "floats or uint8"),
        ("float[n, c, h, w]", "", 2, "any of [nchw, nhwc]; choose with --image-layout"),
        ("float[n, 3, 8, 3]", "", 2, "choose with --image-layout"),
        ("float[n, 3, 8, 8]", "--image-layout nhwc", 2, "--image-layout nhwc does not suit the input 'x'"),
        ("float[n, 3, 8, 8]", "--image-channels grey", 2, "does not suit"),
        ("float[n, 3, 8, 8]", "--image-size 9", 2, "does not suit"),
        ("float[1, 3, 8, 8]", "--batch 2", 2, "does not suit"),
        ("uint8[n, 3, 8, 8]", "--image-mean 0.5", 2, "does not suit"),
        ("float[n, 3, 8, 8]", "--image-mean 0,5", 2, "or three with commas"),
        ("float[n, 3, 8, 8]", "--image-mean nan", 2, "takes a number"),
        ("float[n, 3, 8, 8]", "--image-mean 124,116,104", 2, "--image-range"),
        ("float[n, 3, 8, 8]", "--image-std 0", 2, "above 0"),
        ("float[n, 3, 8, 8]", "--image-resize 0", 2, "a number of pixels"),
        ("float[n, 3, 8, 8]", "--image-resize 6", 1, "too small to crop to 8x8"),
        ("float[n, 3, h, w]", "--image-size 3x8x8", 2, "HEIGHTxWIDTH"),
        ("float[n, 3, h, w]", "--image-size 60000", 1, "past the limit"),
        ("float[n, 3, h, w]", "--image-resize stretch", 2, "needs --image-size"),
        ("float[n, 3, h, w]", "--image-filter bicubic", 2, "nothing is scaled"),
        ("float[n, 3, h, w]", "--batch 2", 1, "d/1.png (20x28) and d/2.png (9x9)"),
    ],
)
def test_settings_that_cannot_work(
    graft: Command, port: str, options: str, status: int, fragment: str
) -> None:
    put(graft.folder, "d/1.png", picture())
    put(graft.folder, "d/2.png", picture(9, 9))
    assert fragment in refusal(graft, "d", *options.split(), port=port, status=status)


def test_image_options_need_images(graft: Command) -> None:
    np.save(graft.folder / "x.npy", np.asarray(picture()))
    assert "x.npy holds none" in refusal(graft, "x.npy", "--image-size", 8, status=2)
    for command in ("optimize m.onnx -o o", "compile m.onnx -o o --no-check", "bench m.onnx"):
        assert "need --data" in graft.error(*command.split(), "--image-mean", 0.5, status=2)


def test_files_that_cannot_be_decoded(graft: Command) -> None:
    jpeg, png, bmp = (encoded(picture(), kind) for kind in ("JPEG", "PNG", "BMP"))
    progressive = encoded(picture(), "JPEG", progressive=True)
    last_scan = progressive[progressive.rindex(b"\xff\xda") : -2]
    frame, table = jpeg.index(b"\xff\xc0"), jpeg.index(b"\xff\xc4")

    for name, (contents, fragment) in {
        "empty.jpg": (b"", "the file is empty"),
        "pointer.jpg": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        "renamed.jpg": (encoded(picture(), "TIFF"), "not JPEG, PNG, WebP, GIF or BMP"),
        "only.heic": (b"ftyp", "cannot decode 1 image"),
        "short.jpg": (jpeg[:-40], "truncated"),
        "short.png": (png[:-40], "truncated"),
        "short.bmp": (bmp[:-40], "truncated"),
        "short.gif": (encoded(picture(), "GIF")[:-40], "truncated"),
        "short.webp": (encoded(picture(), "WEBP")[:-40], "truncated"),
        "short_runs.bmp": (bmp_variants()["run_length_8"][:-20], "truncated"),
        "short_padded.jpg": (jpeg_variants()["zeros_between_segments"][:-40], "truncated"),
        "flipped.png": (patched(png, 99, bytes([png[99] ^ 1])), "damaged"),
        "hollow.bmp": (patched(bmp, 18, struct.pack("<ii", 9000, 9000)), "too short for its 9000x9000"),
        "hollow.png": (raw_png(9000, 9000, b""), "too short for its 9000x9000"),
        "huge.gif": (patched(encoded(picture(), "GIF"), 6, b"\xff" * 4), "the limits are"),
        "table.jpg": (patched(jpeg, table + 5, b"\xff" * 16), "Huffman table"),
        "deep.jpg": (patched(jpeg, frame + 4, b"\x0c"), "precision 12"),
        "scans.jpg": (progressive[:-2] + last_scan * 1000 + progressive[-2:], "limit of 1000 scans"),
        "hollow.jpg": (
            patched(jpeg, frame + 5, struct.pack(">HH", 9000, 9000)),
            "too short for its 9000x9000",
        ),
        "huge.png": (raw_png(20000, 20000, b""), "the limits are"),
        "wide.png": (raw_png(1, 70000, bytes(70001)), "the limits are"),
        "thin.png": (raw_png(9, 9, bytes(9)), "Not enough image data"),
    }.items():
        message = refusal(graft, put(graft.folder, name, contents))
        assert f"reading {name}: " in message
        assert fragment in message
    put(graft.folder, "d/1.png", picture())
    (graft.folder / "d/2.png").symlink_to("absent.png")
    assert "d/2.png': No such file" in refusal(graft, "d")
