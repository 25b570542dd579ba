import gzip
import io

import h5py
import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat

from lprox.errors import InputError
from tasks.datasets import pictures
from tasks.images import read_image


@pytest.fixture
def grey(scene):
    return (255 * scene(20, 24)).astype(np.uint8)


@pytest.fixture
def rgb(grey):
    return np.stack([grey, grey // 2, 255 - grey], -1)


def pillow(mode=None):
    return lambda path, a: Image.fromarray(a).convert(mode).save(path)


def png(path, a):
    path.write_bytes(imagecodecs.png_encode(a))


def npy(path, a):
    with path.open("wb") as file:
        np.save(file, a)


def hdf5(path, a):
    with h5py.File(path, "w") as file:
        file["scan/image"] = a


def nifti(path, a):
    nibabel.save(nibabel.Nifti1Image(a, np.eye(4)), path)


def dicom(path, a, model="MONOCHROME2", **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(a, model, 8 if a.dtype == np.uint8 else 12)
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)


def matlab(path, a):
    savemat(path, {"image": a, "spacing": [1, 1], "title": "a scan"}, appendmat=False)


DEPTHS = {
    "8-bit": lambda a: a,
    "16-bit": lambda a: a.astype(np.uint16) * 257,
    "unstretched": lambda a: a.astype(np.uint16),
    "single": lambda a: a.astype(np.float32) * np.float32(1 / 255),
    "double": lambda a: a / 255,
    "counts": lambda a: a.astype(np.float32),
}
ANY_DEPTH = {
    "a.tif": lambda path, a: tifffile.imwrite(path, a, photometric="minisblack"),
    "packed.TIFF": lambda path, a: tifffile.imwrite(
        path, a, photometric="rgb" if a.ndim == 3 else "minisblack", compression="lzw", byteorder=">"
    ),
    "a.NPY": npy,
    "a.npz": lambda path, a: np.savez_compressed(path, picture=a, spacing=[1, 1]),
    "é b.MAT": matlab,
    "a.h5": hdf5,
}


def assert_reads_as(path, expected):
    """To the bit, since a case's noise is drawn from its fingerprint."""
    Image.fromarray(expected).save(path.parent / "reference.png")
    for colour in False, True:
        np.testing.assert_array_equal(read_image(path, colour), read_image(path.parent / "reference.png", colour))


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("name", ANY_DEPTH)
def test_a_picture_reads_the_same_at_every_depth(tmp_path, grey, rgb, name, depth):
    for picture in grey, grey // 4, rgb:
        ANY_DEPTH[name](tmp_path / name, DEPTHS[depth](picture))
        assert_reads_as(tmp_path / name, picture)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("grey.PNG", pillow()),
        ("grey.bmp", pillow()),
        ("rgb.png", pillow("RGB")),
        ("alpha.png", pillow("LA")),
        ("rgba.tif", pillow("RGBA")),
        ("palette.png", pillow("P")),
        ("palette.tif", pillow("P")),
        ("deep.png", lambda path, a: png(path, a.astype(np.uint16) * 257)),
        ("inverted.tif", lambda path, a: tifffile.imwrite(path, 255 - a, photometric="miniswhite")),
        ("a.nii", nifti),
        ("a.NII.GZ", lambda path, a: nifti(path, a[..., None] / 255)),
        ("a.DCM", dicom),
        ("IM0001", dicom),
        ("inverted.dcm", lambda path, a: dicom(path, 255 - a, "MONOCHROME1")),
        ("batch.npy", lambda path, a: npy(path, a[None, None])),
    ],
)
def test_a_picture_reads_the_same_in_every_lossless_form(tmp_path, grey, name, write):
    write(tmp_path / name, grey)
    np.testing.assert_array_equal(read_image(tmp_path / name), (grey / 255).astype(np.float32))


def test_colour_reads_the_same_in_the_remaining_forms(tmp_path, rgb, write_matlab_73):
    png(tmp_path / "a.png", np.dstack([rgb.astype(np.uint16) * 257, np.full(rgb.shape[:2], 65535, np.uint16)]))
    dicom(tmp_path / "a.dcm", rgb, "RGB")
    write_matlab_73(tmp_path / "a.mat", image=rgb)
    tifffile.imwrite(tmp_path / "a.tif", rgb.transpose(2, 0, 1) / 255, photometric="rgb", planarconfig="separate")
    npy(tmp_path / "a.npy", rgb.transpose(2, 0, 1))
    for name in "a.png", "a.dcm", "a.mat", "a.tif", "a.npy:axes=chw":
        assert_reads_as(tmp_path / name, rgb)


def test_colour_is_kept_only_where_it_is_allowed_and_present(tmp_path, grey, rgb):
    Image.fromarray(rgb).save(tmp_path / "colour.png")
    Image.fromarray(grey).convert("RGB").save(tmp_path / "grey.png")
    np.testing.assert_allclose(read_image(tmp_path / "colour.png", True), rgb.transpose(2, 0, 1) / 255, rtol=1e-6)
    np.testing.assert_allclose(read_image(tmp_path / "colour.png"), rgb @ [0.299, 0.587, 0.114] / 255, rtol=1e-6)
    assert read_image(tmp_path / "grey.png", True).shape == grey.shape


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.png", png), ("rgb.png", lambda p, a: png(p, np.dstack([a] * 3))), ("a.dcm", dicom), ("a.nii", nifti)],
)
def test_twelve_bit_data_is_not_black(tmp_path, scene, name, write):
    write(tmp_path / name, (4095 * scene()).round().astype(np.uint16))
    np.testing.assert_allclose(read_image(tmp_path / name), scene(), atol=1 / 4095)


def test_signed_values_are_stretched_to_the_unit_range(tmp_path):
    ramp = np.arange(81).reshape(9, 9)
    Image.fromarray((50 * ramp - 1000).astype(np.float32)).save(tmp_path / "a.tif")
    dicom(tmp_path / "a.dcm", ramp.astype(np.uint16), RescaleSlope=50, RescaleIntercept=-1000)
    for name in "a.tif", "a.dcm":
        np.testing.assert_allclose(read_image(tmp_path / name), ramp / 80, atol=1e-6)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_a_photograph_is_turned_upright(tmp_path, grey, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(grey)).save(tmp_path / name, exif=exif, lossless=True)
    np.testing.assert_allclose(read_image(tmp_path / name), grey / 255, rtol=1e-6)


def pages(path, a):
    for page in a:
        tifffile.imwrite(path, page, append=True)


@pytest.mark.parametrize("count", [5, 30])
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("s.tif", tifffile.imwrite),
        ("s.tif", pages),
        ("s.tif", lambda p, a: Image.fromarray(a[0]).save(p, append_images=map(Image.fromarray, a[1:]), save_all=True)),
        ("s.npy", npy),
        ("s.npy", lambda path, a: npy(path, a[:, None] / 255)),
        ("s.npy", lambda path, a: npy(path, np.stack([a] * 3, -1))),
        ("s.mat", lambda path, a: matlab(path, a.transpose(1, 2, 0))),
        ("s.nii.gz", lambda path, a: nifti(path, a.transpose(1, 2, 0))),
        ("s.dcm", dicom),
    ],
)
def test_each_image_of_a_stack_is_a_case(tmp_path, scene, name, write, count):
    stack = np.stack([(255 * scene(20, 24, seed)).astype(np.uint8) for seed in range(count)])
    write(tmp_path / name, stack)
    found = pictures(str(tmp_path), "test")
    assert [picture.name for picture in found] == [f"s-{index:03}" for index in range(count)]
    np.testing.assert_array_equal([picture.read() for picture in found], (stack / 255).astype(np.float32))


def test_stray_files_change_nothing(tmp_path, grey):
    pillow()(tmp_path / "ü 1.PNG", grey)
    dicom(tmp_path / "1.2.840.7", grey // 2)
    for name in ".DS_Store", "._ü 1.PNG", "Thumbs.db", "notes.txt", "desktop.ini":
        (tmp_path / name).write_bytes(b"\0\1")
    (tmp_path / "__MACOSX").mkdir()
    assert [picture.name for picture in pictures(str(tmp_path), "test")] == ["1.2.840.7", "ü 1"]
    assert [picture.name for picture in pictures(f"{tmp_path}:match=*.png", "test")] == ["ü 1"]


def test_a_key_chooses_among_arrays(tmp_path, grey):
    savemat(tmp_path / "a.mat", {"clean": grey, "noisy": grey // 2})
    with pytest.raises(InputError, match=r"a.mat holds several arrays: clean \(20×24\), noisy.*a.mat:key=clean"):
        read_image(tmp_path / "a.mat")
    assert_reads_as(tmp_path / "a.mat:key=noisy", grey // 2)


@pytest.mark.parametrize(
    ("name", "write"),
    [*ANY_DEPTH.items(), ("a.png", png), ("a.jpg", pillow()), ("a.nii", nifti), ("a.nii.gz", nifti), ("a.dcm", dicom)],
)
@pytest.mark.parametrize("kept", [0, 0.1, 0.7])
def test_a_truncated_file_is_named(tmp_path, name, write, kept):
    write(tmp_path / name, np.random.default_rng(0).integers(255, size=(64, 64), dtype=np.uint8))
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=f"{name}.*(truncated|damaged)"):
        read_image(tmp_path / name)


def npy_header(path, a):
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (5000, 5000)})


def nifti_header(path, a):
    header, file = nibabel.Nifti1Header(), io.BytesIO()
    header.set_data_shape((5000, 5000))
    header.write_to(file)
    path.write_bytes(gzip.compress(file.getvalue()))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("nan.tif", lambda path, a: tifffile.imwrite(path, a * np.nan), "NaN"),
        ("nan.npy", lambda path, a: npy(path, np.stack([a * np.inf] * 2)), "NaN or infinite in image 0"),
        ("tiny.png", lambda path, a: png(path, a[:3]), "fewer than 8"),
        ("line.npy", lambda path, a: npy(path, a[0]), "fewer than 8"),
        ("objects.npy", lambda path, a: npy(path, a.astype(object)), "Python objects"),
        ("three.npy", lambda path, a: npy(path, np.stack([a] * 3)), "ambiguous.*axes=chw"),
        ("complex.npy", lambda path, a: npy(path, 1j * a), "only the mri task"),
        ("struct.mat", lambda path, a: savemat(path, {"s": {"image": a}}), "no numeric array"),
        ("mixed.tif", lambda path, a: pages(path, [a, a[1:]]), "different sizes"),
        ("notes.txt", lambda path, a: path.write_text("no"), "not an image"),
        # These files are only a header.
        ("huge.pgm", lambda path, a: path.write_bytes(b"P5 5000 5000 255 "), "limit"),
        ("vast.pgm", lambda path, a: path.write_bytes(b"P5 90000 90000 255 "), "limit"),
        ("huge.npy", npy_header, "limit"),
        ("huge.nii.gz", nifti_header, "limit"),
        ("huge.dcm", lambda path, a: dicom(path, a, Rows=5000, Columns=5000), "limit"),
    ],
)
def test_bad_images_are_named_with_the_cause(tmp_path, grey, name, write, message):
    write(tmp_path / name, grey)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_image(tmp_path / name)
