"""Image files, beside Pillow."""

import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageOps

import retape as rt
from retape.vision import load_image, save_image

MODES = {"gray": "L", "gray_alpha": "LA", "rgb": "RGB", "rgb_alpha": "RGBA"}


def noise(*shape, top=256):
    return (
        np.random.default_rng(0).integers(0, top, shape).astype(np.uint8 if top <= 256 else ">u2")
    )


def picture(mode="RGB", size=(37, 22)):
    return Image.fromarray(noise(6, 9, 4)).resize(size).convert(mode)


def encoded(image, format, **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def loaded(data, *args, **options):
    return load_image(io.BytesIO(data), *args, **options)


def planes(image):
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def gap(tensor, image):
    theirs = planes(image)
    assert (tensor.shape, tensor.dtype) == (theirs.shape, rt.uint8) and tensor.is_contiguous()
    return np.abs(tensor.numpy().astype(int) - theirs).max()


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(width, height, depth, color_type, rows, interlaced=False, extra=b""):
    header = struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = chunk(b"IHDR", header), extra, chunk(b"IDAT", data), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


@pytest.mark.parametrize(
    ("image", "options", "own"),
    [
        *((picture(mode), {}, mode) for mode in MODES.values()),
        (picture("1"), {}, "L"),
        (picture().quantize(200), {}, "RGB"),
        (picture().quantize(4), {"bits": 2}, "RGB"),
        (picture().quantize(16), {"transparency": bytes(range(0, 160, 10))}, "RGBA"),
        (picture("L"), {"transparency": picture("L").getpixel((0, 0))}, "LA"),
        (picture(), {"transparency": picture().getpixel((0, 0))}, "RGBA"),
    ],
)
def test_each_kind_of_png_in_each_mode(image, options, own):
    data = encoded(image, "png", **options)
    theirs = Image.open(io.BytesIO(data)).convert(own)
    assert gap(loaded(data), theirs) == 0
    for mode, name in MODES.items():
        assert gap(loaded(data, mode), theirs.convert(name)) == 0


@pytest.mark.parametrize(("color_type", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_sixteen_bits_are_scaled_or_kept(color_type, channels):
    pixels = noise(5, 7, channels, top=65536)
    data, exact = png(7, 5, 16, color_type, pixels), pixels.transpose(2, 0, 1) / 65535
    assert np.array_equal(loaded(data).numpy(), np.round(255 * exact))
    assert np.allclose(loaded(data, dtype=rt.float64).numpy(), exact, rtol=1e-15, atol=0)
    assert loaded(data, dtype=rt.float16).isfinite().all()
    if channels % 2:
        assert (loaded(data, "rgb_alpha", dtype=rt.float32)[3] == 1).all()
    gray = exact[0] if channels < 3 else np.tensordot([0.299, 0.587, 0.114], exact[:3], 1)
    assert np.allclose(loaded(data, "GRAY", dtype=rt.float64)[0].numpy(), gray, atol=2e-5)


def test_an_interlaced_png():
    pixels = noise(11, 13, 3)
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    rows = [row for y, dy, x, dx in [*passes, (1, 2, 0, 1)] for row in pixels[y::dy, x::dx]]
    assert gap(loaded(png(13, 11, 8, 2, rows, interlaced=True)), pixels) == 0


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"subsampling": 0}, {"restart_marker_rows": 1}]
)
def test_each_kind_of_jpeg(mode, options):
    image = Image.merge(mode, picture("RGBA").split()[: len(mode)])
    data = encoded(image, "jpeg", **options)
    theirs = Image.open(io.BytesIO(data))
    # Pillow brings a libjpeg of its own, which may round otherwise.
    assert gap(loaded(data), theirs.convert("L" if mode == "L" else "RGB")) <= 1
    assert gap(loaded(data, "rgb"), theirs.convert("RGB")) <= 1


@pytest.mark.parametrize("format", ["png", "jpeg"])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("orientation", range(10))
def test_exif_turns_the_image_upright(format, byte_order, orientation):
    exif = Image.Exif()
    exif.endian = byte_order
    exif[0x10F], exif[0x112] = "a camera", orientation
    data = encoded(picture(), format, exif=exif.tobytes())
    theirs = Image.open(io.BytesIO(data))
    assert gap(loaded(data), ImageOps.exif_transpose(theirs)) <= 1
    assert gap(loaded(data, apply_exif_orientation=False), theirs) <= 1


def test_oddities_that_lose_no_pixel_are_read():
    data = encoded(picture(), "jpeg")
    tables = data.index(b"\xff\xdb")
    for odd in (
        data + b"a video follows",
        data[:tables] + b"junk" + data[tables:],
        data[:-2] + bytes(40) + data[-2:],
        data[:2] + b"\xff\xe1\x00\x10Exif\0\0MM\0*\xff\xff\xff\xff" + data[2:],
        data[:2] + b"\xff\xe1\x00\x02" * 100_000 + data[2:],
        data[:2] + (b"\xff\xe2\xff\xff" + bytes(65533)) * 3 + data[2:],
    ):
        assert rt.equal(loaded(odd), loaded(data))
    text = chunk(b"zTXt", b"Comment\0\0" + zlib.compress(bytes(10**7)))
    assert loaded(png(2, 1, 8, 0, np.uint8([[3, 4]]), extra=text)).tolist() == [[[3, 4]]]


def damaged_files():
    whole_png, whole_jpeg = encoded(picture(), "png"), encoded(picture(size=(200, 200)), "jpeg")
    progressive = encoded(picture(), "jpeg", progressive=True)
    frame, middle = whole_jpeg.index(b"\xff\xc0") + 5, len(whole_jpeg) // 2
    first_scan = progressive.index(b"\xff\xda")
    scan = progressive[first_scan : progressive.index(b"\xff\xc4", first_scan)]
    # A scan that sends the coefficients in full may come again without a warning.
    scan = scan[:13] + b"\0" + scan[14:]

    def of_size(side):
        return whole_jpeg[:frame] + struct.pack(">HH", side, side) + whole_jpeg[frame + 4 :]

    return [
        ("is empty", b""),
        ("not a PNG or JPEG", b"<!DOCTYPE html>"),
        ("not a PNG or JPEG", encoded(picture(), "gif")),
        ("truncated", whole_png[:-1]),
        ("truncated", whole_jpeg[:middle]),
        ("truncated", progressive[:-100]),
        ("PNG is damaged", whole_png[:100] + b"\0\0" + whole_png[102:]),
        ("(truncated|damaged)", png(1, 1, 8, 0, [], extra=b"\x7f\0\0\0eXIfMM")),
        ("PNG is damaged", png(4, 4, 8, 0, noise(3, 4))),
        ("JPEG is damaged", whole_jpeg[:middle] + b"\xff\xd9"),
        ("JPEG is damaged", whole_jpeg[:middle] + whole_jpeg[middle + 200 :]),
        ("JPEG is damaged", whole_jpeg[: middle + 200] + whole_jpeg[middle:]),
        ("JPEG is damaged", of_size(11000)),
        ("more than 100 scans", progressive[:first_scan] + 200 * scan + b"\xff\xd9"),
        ("too large: it is 60000 wide", of_size(60000)),
        ("too large", png(2**31 - 1, 2**31 - 1, 16, 6, [])),
        ("cannot hold an image 11000 wide", png(11000, 11000, 16, 6, [])),
    ]


@pytest.mark.parametrize(("reason", "data"), damaged_files(), ids=lambda value: str(value)[:20])
def test_a_bad_file_is_named(tmp_path, reason, data):
    (tmp_path / "bad.jpg").write_bytes(data)
    with pytest.raises(rt.errors.IoError, match=rf"^load_image: .*/bad\.jpg: .*{reason}"):
        load_image(tmp_path / "bad.jpg")


def test_the_limit_is_an_option():
    data = encoded(picture(), "png")
    assert loaded(data, max_pixels=37 * 22).shape == (3, 22, 37)
    with pytest.raises(OSError, match="too large"):
        loaded(data, max_pixels=37 * 22 - 1)


def test_threads_keep_their_errors_apart():
    def outcome(data):
        try:
            return int(loaded(data).sum())
        except OSError as error:
            return str(error)

    whole = [encoded(picture(size=(300, 300)), format) for format in ("png", "jpeg")]
    files = 20 * [*whole, *(data[:-99] for data in whole)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(outcome, files)) == 20 * [outcome(data) for data in files[:4]]


@pytest.mark.parametrize("mode", MODES.values())
def test_pillow_reads_a_saved_png(tmp_path, mode):
    pixels = rt.tensor(planes(picture(mode))).contiguous()
    for image in (pixels, pixels / 255, (pixels.double() / 255).requires_grad_()):
        save_image(image, tmp_path / "a.PNG")
        with Image.open(tmp_path / "a.PNG") as theirs:
            assert (theirs.format, theirs.mode, gap(pixels, theirs)) == ("PNG", mode, 0)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("quality", [None, 10, 100])
def test_a_saved_jpeg_is_like_pillows(tmp_path, mode, quality):
    image = Image.fromarray(noise(400, 300, 3)).convert(mode)
    save_image(rt.tensor(planes(image)), tmp_path / "a.Jpeg", quality=quality)
    theirs = Image.open(io.BytesIO(encoded(image, "jpeg", quality=quality or 75)))
    with Image.open(tmp_path / "a.Jpeg") as ours:
        assert ours.format == "JPEG" and gap(rt.tensor(planes(ours)).contiguous(), theirs) <= 1


def test_values_are_clamped_and_batches_become_grids():
    def saved(image, **options):
        stream = io.BytesIO()
        save_image(image, stream, **options)
        return loaded(stream.getvalue())

    values = rt.tensor([[-rt.inf, -1, rt.nan, 0.5, 2, rt.inf]])
    assert saved(values).tolist() == saved(values.half()).tolist() == [[[0, 0, 0, 128, 255, 255]]]
    assert saved(values > 0).tolist() == [[[0, 0, 0, 255, 255, 255]]]
    batch = rt.tensor(noise(5, 1, 4, 6))
    assert rt.equal(saved(batch), rt.vision.make_grid(batch))
    assert rt.equal(saved(list(batch), nrow=2), rt.vision.make_grid(batch, 2))
    assert saved(batch, format="JPEG").shape == (3, 8, 42)
