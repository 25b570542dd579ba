import numpy as np
import pytest
from PIL import Image

from lprox.errors import InputError
from tasks.images import read_image


@pytest.fixture
def grey(scene):
    return (255 * scene(20, 24)).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("grey.PNG", Image.fromarray),
        ("grey.bmp", Image.fromarray),
        ("rgb.png", lambda a: Image.fromarray(a).convert("RGB")),
        ("rgba.tif", lambda a: Image.fromarray(a).convert("RGBA")),
        ("palette.png", lambda a: Image.fromarray(a).convert("P")),
        ("deep.png", lambda a: Image.fromarray(a.astype(np.uint16) * 257)),
        ("unstretched.tiff", lambda a: Image.fromarray(a.astype(np.uint16))),
        ("float.tif", lambda a: Image.fromarray((a / 255).astype(np.float32))),
        ("counts.tif", lambda a: Image.fromarray(a.astype(np.float32))),
    ],
)
@pytest.mark.parametrize("darken", [1, 4])
def test_a_picture_reads_the_same_in_every_lossless_form(tmp_path, grey, name, convert, darken):
    convert(grey // darken).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), (grey // darken / 255).astype(np.float32))


def test_colour_is_kept_only_where_it_is_allowed_and_present(tmp_path, grey):
    rgb = np.stack([grey, grey // 2, 255 - grey], -1)
    Image.fromarray(rgb).save(tmp_path / "colour.png")
    Image.fromarray(grey).convert("RGB").save(tmp_path / "grey.png")
    np.testing.assert_allclose(read_image(tmp_path / "colour.png", True), rgb.transpose(2, 0, 1) / 255, rtol=1e-6)
    np.testing.assert_allclose(read_image(tmp_path / "colour.png"), rgb @ [0.299, 0.587, 0.114] / 255, rtol=1e-6)
    assert read_image(tmp_path / "grey.png", True).shape == grey.shape


def test_twelve_bit_data_is_not_black(tmp_path, scene):
    Image.fromarray((4095 * scene()).round().astype(np.uint16)).save(tmp_path / "a.png")
    np.testing.assert_allclose(read_image(tmp_path / "a.png"), scene(), atol=1 / 4095)


def test_signed_values_are_stretched_to_the_unit_range(tmp_path):
    Image.fromarray(np.linspace(-1000, 3000, 81, dtype=np.float32).reshape(9, 9)).save(tmp_path / "a.tif")
    np.testing.assert_allclose(read_image(tmp_path / "a.tif").ravel(), np.linspace(0, 1, 81), atol=1e-6)


def test_a_photograph_is_turned_upright(tmp_path, grey):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(grey)).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_allclose(read_image(tmp_path / "a.png"), grey / 255, rtol=1e-6)


def truncated(path, grey):
    Image.fromarray(grey).save(path)
    path.write_bytes(path.read_bytes()[:80])


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("text.png", lambda path, a: path.write_text("no"), "cannot read"),
        ("cut.png", truncated, "cannot read"),
        ("nan.tif", lambda path, a: Image.fromarray(a * np.float32("nan")).save(path), "NaN"),
        ("tiny.png", lambda path, a: Image.fromarray(a[:3]).save(path), "fewer than 8"),
        ("huge.pgm", lambda path, a: path.write_bytes(b"P5 5000 5000 255 "), "limit"),
        ("vast.pgm", lambda path, a: path.write_bytes(b"P5 90000 90000 255 "), "limit"),
        (
            "stack.tif",
            lambda path, a: (i := Image.fromarray(a)).save(path, append_images=[i.copy()]),
            "stack",
        ),
    ],
)
def test_bad_images_are_named_with_the_cause(tmp_path, grey, name, write, message):
    write(tmp_path / name, grey)
    with pytest.raises(InputError, match=f"{name}.*{message}|{message}.*{name}"):
        read_image(tmp_path / name)
