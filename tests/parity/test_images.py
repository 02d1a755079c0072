"""dren must see the pixels that Pillow sees, except where docs/inputs.md promises better."""

import io
import os
import resource
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

TOOL = Path(os.environ.get("DREN_BUILD", "build")) / "tests/data/image_tool"
SAMPLES = Path(os.environ.get("DREN_SAMPLES", "../shared")) / "formats"
SUFFIXES = {".png", ".jpg", ".bmp", ".webp", ".tif", ".tiff", ".pgm", ".ppm"}
PUBLIC_FILES = sorted(path for path in SAMPLES.rglob("*") if path.suffix in SUFFIXES)
REFUSED = {"x12_": "12-bit", "_dnl": "DNL", "lossless_huffman": "lossless", "geo-5b": "5 bands", "multipage": "pages"}


def run(*arguments, **options):
    return subprocess.run([TOOL, *map(str, arguments)], capture_output=True, check=False, **options)


def dren(*arguments):
    result = run(*arguments)
    assert result.returncode == 0, result.stderr
    return np.asarray(Image.open(io.BytesIO(result.stdout)), dtype=int)


def assert_refused(path, cause, **options):
    result = run("decode", path, **options)
    assert result.returncode == 2
    assert cause in result.stderr.decode()


def pillow(path):
    """Pillow's pixels upright and on white, with 16-bit grey scaled where Pillow would clip it."""
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):
        values = np.asarray(image)
        white = 4095 if getattr(Image.open(path), "tag_v2", {}).get(258) == (12,) else 65535
        grey = np.where(values == image.info.get("transparency"), 255, np.rint(values / white * 255))
        return np.dstack([grey] * 3)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"), dtype=int)


def scene(width=53, height=37):
    """Smooth colours under some noise."""
    random = np.random.default_rng(width)
    smooth = Image.fromarray(random.integers(0, 256, (5, 5, 4), np.uint8), "CMYK").resize((width, height))
    noisy = np.asarray(smooth) + random.integers(-20, 20, (height, width, 4), np.int16)
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


def sequence_twin(path):
    """Pillow cannot open these TIFF files, or clips them, so their samples are read from the uncompressed strip."""
    if "deflate" in path.name:
        path = path.with_name(path.name.replace("-deflate-fpredict", ""))
    data = path.read_bytes()
    order = "<" if data[:2] == b"II" else ">"
    (start,) = struct.unpack_from(order + "I", data, 4)
    (count,) = struct.unpack_from(order + "H", data, start)
    entries = (struct.unpack_from(order + "HHI4s", data, start + 2 + 12 * i) for i in range(count))
    tags = {tag: struct.unpack_from(order + "IH"[kind == 3], value)[0] for tag, kind, _, value in entries}
    kind = order + ("f4" if "32f" in path.name else "i2")
    shape = (tags[257], tags[256], tags[277])
    values = np.frombuffer(data, kind, np.prod(shape), tags[273]).reshape(shape)
    shares = values if "32f" in path.name else (values + 32768.0) / 65535
    return np.rint(shares * 255) * np.ones(3)


@pytest.mark.parametrize("path", PUBLIC_FILES, ids=lambda path: str(path.relative_to(SAMPLES)))
def test_public_file(path):
    for mark, cause in REFUSED.items():
        if mark in str(path):
            return assert_refused(path, cause)
    if path.name == "minisblack-2c-8b-alpha.tiff":  # Pillow cannot open it.
        assert dren("decode", path).shape == (64, 64, 3)
        return None
    expected = sequence_twin(path) if "-32f" in path.name or "-i16" in path.name else pillow(path)
    error = np.abs(dren("decode", path) - expected)
    if path.suffix == ".jpg":
        assert error.mean() <= 3
    else:  # Pillow cuts deep samples to their upper byte, where dren rounds them.
        assert error.max() <= (2 if path.stem.endswith(("16", "16b")) or "-16b-" in path.name else 0)
    return None


KINDS = [
    *[("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
    *[("BMP", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")],
    *[("PPM", mode, {}) for mode in ("1", "L", "RGB")],
    *[("JPEG", mode, {"progressive": order}) for mode in ("L", "RGB", "CMYK") for order in (False, True)],
    *[("WEBP", mode, {"lossless": exact}) for mode in ("RGB", "RGBA") for exact in (False, True)],
    *[("TIFF", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "RGBX", "CMYK")],
    *[("TIFF", "RGB", {"compression": name}) for name in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg")],
    ("TIFF", "1", {"compression": "group4"}),
    ("TIFF", "YCbCr", {"compression": "jpeg"}),
]


@pytest.fixture(params=KINDS, ids=str)
def saved(request, tmp_path):
    """One kind of file, under an extension that gives nothing away."""
    kind, mode, options = request.param
    (scene() if "A" in mode else scene().convert("RGB")).convert(mode).save(tmp_path / "image.dat", kind, **options)
    return tmp_path / "image.dat"


def test_what_pillow_writes(saved):
    error = np.abs(dren("decode", saved) - pillow(saved))
    assert error.mean() <= (1 if b"\xff\xd8\xff" in saved.read_bytes() else 0)


def test_cut_off_files_are_refused(saved):
    whole = saved.read_bytes()
    for share in (0.1, 0.5, 0.8, 0.95):
        saved.write_bytes(whole[: int(len(whole) * share)])
        assert_refused(saved, "cut")


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("RGB", "jpeg"), ("YCbCr", "jpeg"), ("1", "group4"), ("RGB", "tiff_adobe_deflate"), ("RGB", "tiff_lzw")],
)
def test_tiff_whose_pixels_end_early_is_refused(mode, compression, tmp_path):
    path = tmp_path / "image.tif"
    scene().convert("RGB").convert(mode).save(path, compression=compression)
    tags = Image.open(path).tag_v2
    end, lost = tags[273][0] + tags[279][0], tags[279][0] // 2
    whole = path.read_bytes()
    path.write_bytes(whole[: end - lost] + bytes(lost) + whole[end:])
    assert_refused(path, "damaged")


def test_deflate_tiff_with_a_hole_is_refused(tmp_path):
    path = tmp_path / "image.tif"
    scene(200, 100).convert("RGB").save(path, compression="tiff_adobe_deflate")
    whole = path.read_bytes()
    for at in range(1000, 30_000, 5000):
        path.write_bytes(whole[:at] + bytes(512) + whole[at + 512 :])
        assert_refused(path, "damaged")


def test_a_progressive_jpeg_needs_all_its_scans_but_no_end_marker(tmp_path):
    path = tmp_path / "image.jpg"
    scene().convert("RGB").save(path, progressive=True)
    whole, pixels = path.read_bytes(), dren("decode", path)
    path.write_bytes(whole[:-2])
    assert np.array_equal(dren("decode", path), pixels)
    path.write_bytes(whole[: whole.rindex(b"\xff\xda")])
    assert_refused(path, "cut off")


def test_a_bad_arithmetic_code_is_refused(tmp_path):
    """The header of a Huffman-coded file is made to announce arithmetic coding, and its data becomes all ones."""
    path = tmp_path / "image.jpg"
    scene().convert("L").save(path)
    whole = path.read_bytes().replace(b"\xff\xc0", b"\xff\xc9", 1)
    path.write_bytes(whole[: whole.index(b"\xff\xda") + 10] + b"\xff\x00" * 200 + b"\xff\xd9")
    assert_refused(path, "arithmetic")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(kind, orientation, tmp_path):
    exif = Image.Exif()
    exif[274] = orientation
    options = {"compression": "tiff_lzw"} if kind == "TIFF" else {}
    scene(150, 140).convert("RGB").save(tmp_path / "image", kind, exif=exif, **options)
    assert np.abs(dren("decode", tmp_path / "image") - pillow(tmp_path / "image")).mean() <= 1


@pytest.mark.parametrize(("kind", "cause"), [("TIFF", "pages"), ("PNG", "frames"), ("WEBP", "frames"), ("GIF", "GIF")])
def test_stacks_are_not_cut_down(kind, cause, tmp_path):
    scene().save(tmp_path / "image", kind, save_all=True, append_images=[scene().rotate(180)])
    assert_refused(tmp_path / "image", cause)


@pytest.mark.parametrize("white", [1, 255, 65535])
def test_floats_are_read_by_their_habit(white, tmp_path):
    grey = np.asarray(scene().convert("L"))
    Image.fromarray((grey / 255 * white).astype(np.float32)).save(tmp_path / "image.tif")
    assert (dren("decode", tmp_path / "image.tif")[..., 0] == grey).all()


def test_resize_to_the_bit(tmp_path):
    random = np.random.default_rng(0)
    sizes = [(1, 1, 9, 9), (9, 9, 1, 1), (3, 2000, 20, 20), (9000, 2, 3, 5), (448, 448, 224, 224), (50, 60, 50, 31)]
    for width, height, *wanted in sizes + random.integers(1, 300, (60, 4)).tolist():
        image = Image.fromarray(random.integers(0, 256, (height, width, 3), np.uint8))
        image.save(tmp_path / "image.ppm")
        expected = np.asarray(image.resize(wanted, Image.Resampling.BILINEAR))
        assert np.array_equal(dren("resize", tmp_path / "image.ppm", *wanted), expected), (width, height, wanted)


@pytest.mark.parametrize("shape", [(1, 1), (71, 158), (200, 200), (640, 427), (333, 500), (259, 256), (10000, 50)])
def test_views_are_torchvisions(shape, tmp_path):
    from torchvision.transforms import CenterCrop, Resize

    image = scene(*shape).convert("RGB")
    image.save(tmp_path / "image.ppm")
    for size, margin in [(224, 256), (112, 128)]:
        assert np.array_equal(
            dren("view", tmp_path / "image.ppm", size, "crop"), CenterCrop(size)(Resize(margin)(image))
        )
        assert np.array_equal(dren("view", tmp_path / "image.ppm", size, "whole"), Resize((size, size))(image))


def test_a_draft_moves_the_view_by_under_a_level(tmp_path):
    scene(2800, 2200).convert("RGB").save(tmp_path / "photo.jpg")
    exact, draft = (dren("view", tmp_path / "photo.jpg", 224, how) for how in ("crop", "draft"))
    assert np.abs(exact - draft).mean() < 1


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "PPM", "BMP"])
def test_the_pixel_limit_holds_in_a_gigabyte(kind, tmp_path):
    Image.new("1", (10_001, 10_000)).save(tmp_path / "image", kind)
    assert_refused(tmp_path / "image", "100 megapixels", preexec_fn=cap_memory)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_fifty_megapixels_fit_in_a_gigabyte(kind, tmp_path):
    Image.new("RGB", (8000, 6250), "white").save(tmp_path / "image", kind, compress_level=1)
    assert run("view", tmp_path / "image", 224, "whole", preexec_fn=cap_memory).stdout.endswith(b"\xff" * 224 * 224 * 3)
