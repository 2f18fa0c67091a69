"""Image files as cameras, editors and old programs write them, where Pillow cannot write them itself."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, PngImagePlugin


def picture(height: int = 20, width: int = 28, seed: int = 0) -> Image.Image:
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8))


def encoded(image: Image.Image, kind: str, **options: object) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def patched(file: bytes, place: int, new: bytes) -> bytes:
    return file[:place] + new + file[place + len(new) :]


def inserted(file: bytes, before: bytes, new: bytes) -> bytes:
    place = file.index(before)
    return file[:place] + new + file[place:]


def png_chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def raw_png(height: int, width: int, rows: bytes, depth: int = 8, colour: int = 0) -> bytes:
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    chunks = [png_chunk(b"IHDR", header), png_chunk(b"IDAT", zlib.compress(rows)), png_chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def without_huffman_tables(jpeg: bytes) -> bytes:
    """As in the frames of a webcam, which rely on the standard's tables."""
    return jpeg[: jpeg.index(b"\xff\xc4")] + jpeg[jpeg.index(b"\xff\xda") :]


def bmp(
    rows: bytes, bits: int, *, header: int = 40, height: int = 4, coding: int = 0, masks: tuple[int, ...] = ()
) -> bytes:
    """Eight pixels wide. A header of 12 bytes is that of OS/2, and a negative height puts the top first."""
    if header == 12:
        info = struct.pack("<IHHHH", header, 8, height, 1, bits)
    else:
        info = struct.pack("<IiiHHIIiiII", header, 8, height, 1, bits, coding, len(rows), 0, 0, 0, 0)
    info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
    if bits <= 8:
        info += np.random.default_rng(1).bytes((3 if header == 12 else 4) << bits)
    return b"BM" + struct.pack("<III", 14 + len(info) + len(rows), 0, 14 + len(info)) + info + rows


def bmp_variants() -> dict[str, bytes]:
    noise = np.random.default_rng(0).bytes
    return {
        "os2_24": bmp(noise(96), 24, header=12),
        "os2_8": bmp(noise(32), 8, header=12),
        "os2_version_2": bmp(noise(96), 24, header=64),
        "top_down": bmp(noise(96), 24, height=-4),
        "4_bits": bmp(noise(16), 4),
        "run_length_8": bmp(b"\3\7\0\4abcd\1\x09\0\0" * 4 + b"\0\1", 8, coding=1),
        "run_length_4": bmp(b"\4\x12\0\4ab\0\0" * 4 + b"\0\1", 4, coding=2),
        "555": bmp(noise(64), 16),
        "565": bmp(noise(64), 16, coding=3, masks=(0xF800, 0x7E0, 0x1F)),
        "32_bits": bmp(noise(128), 32),
        "32_bits_masked": bmp(noise(128), 32, coding=3, masks=(0xFF0000, 0xFF00, 0xFF)),
        "version_2": bmp(noise(128), 32, header=52, coding=3, masks=(0xFF0000, 0xFF00, 0xFF)),
        "version_3": bmp(noise(128), 32, header=56, coding=3, masks=(0xFF000000, 0xFF0000, 0xFF00, 0)),
        "version_4": bmp(noise(128), 32, header=108, coding=3, masks=(0xFF, 0xFF00, 0xFF0000, 0xFF000000)),
        "version_5": bmp(noise(96), 24, header=124),
        "no_file_size": patched(bmp(noise(96), 24), 2, bytes(4)),
        "trailing_bytes": bmp(noise(96), 24) + bytes(2),
    }


def jpeg_variants() -> dict[str, bytes]:
    plain = encoded(picture(), "JPEG")
    return {
        "zeros_between_segments": inserted(plain, b"\xff\xdb", bytes(5)),
        "zeros_before_the_scan": inserted(plain, b"\xff\xda", bytes(3)),
        "fill_bytes": inserted(plain, b"\xff\xc4", b"\xff" * 7),
        "zeros_before_the_end": plain[:-2] + bytes(40) + plain[-2:],
        "zeros_after_the_end": plain + bytes(500),
        "no_huffman_tables": without_huffman_tables(plain),
        "unknown_jfif_version": patched(plain, 11, b"\2"),
        "cmyk_without_adobe": encoded(picture().convert("CMYK"), "JPEG").replace(b"Adobe", b"Other"),
        "two_pictures": encoded(picture(), "MPO", save_all=True, append_images=[picture(seed=1)]),
    }


def other_variants() -> dict[str, bytes]:
    frames = {"save_all": True, "append_images": [picture(seed=1)]}
    gif = encoded(picture(), "GIF")
    return {
        "animated_gif": encoded(picture(), "GIF", **frames),
        "gif_on_a_larger_screen": patched(gif, 6, struct.pack("<HH", 33, 25)),
        "animated_png": encoded(picture(), "PNG", **frames),
        "animated_webp": encoded(picture(), "WEBP", lossless=True, **frames),
        "png_with_gamma": inserted(encoded(picture(), "PNG"), b"\0\0\0\0IEND", png_chunk(b"gAMA", bytes(4))),
    }


def orientation_variants() -> dict[str, bytes]:
    """Each is to be turned by a quarter."""
    exif, camera_only = Image.Exif(), Image.Exif()
    exif[0x112], camera_only[0x10F] = 6, "A camera"
    raw = exif.tobytes()
    attribute = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    element = b"<x:xmpmeta><tiff:Orientation>8</tiff:Orientation></x:xmpmeta>"
    as_text, as_xmp = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
    as_text.add_text("Raw profile type exif", f"\nexif\n{len(raw):8}\n{raw.hex()}\n", zip=True)
    as_xmp.add_itxt("XML:com.adobe.xmp", attribute.decode())
    png = encoded(picture(), "PNG")
    return {
        "jpeg_xmp_attribute": encoded(picture(), "JPEG", xmp=attribute),
        "jpeg_xmp_element": encoded(picture(), "JPEG", xmp=element),
        "jpeg_xmp_beside_other_exif": encoded(picture(), "JPEG", xmp=attribute, exif=camera_only),
        "jpeg_exif_before_xmp": encoded(picture(), "JPEG", xmp=attribute.replace(b"6", b"3"), exif=exif),
        "png_exif_as_text": encoded(picture(), "PNG", pnginfo=as_text),
        "png_exif_with_a_label": png[:33] + png_chunk(b"eXIf", raw) + png[33:],
        "png_exif_at_the_end": inserted(png, b"\0\0\0\0IEND", png_chunk(b"eXIf", raw[6:])),
        "png_xmp": encoded(picture(), "PNG", pnginfo=as_xmp),
        "webp_exif": encoded(picture(), "WEBP", exif=exif),
        "webp_xmp": encoded(picture(), "WEBP", xmp=element),
    }
