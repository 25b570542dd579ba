import hashlib
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from lprox.errors import InputError
from tasks import downloads
from tasks.datasets import pictures


def fingerprints(data, split):
    return {picture.fingerprint for picture in pictures(str(data), split)}


@pytest.mark.parametrize(("data", "colour"), [("builtin", False), ("builtin", True), ("ellipses", False)])
def test_splits_share_no_picture(data, colour):
    splits = [[p.fingerprint for p in pictures(data, split, colour)[:16]] for split in ("train", "validation", "test")]
    assert all(splits)
    assert len(set().union(*splits)) == sum(map(len, splits))


def test_stl10_is_read_upright_from_its_archive(tmp_path, monkeypatch):
    """The format stores each image channel by channel, and each channel column by column."""
    images = np.random.default_rng(0).integers(0, 256, (11, 3, 96, 96), np.uint8)
    (tmp_path / "raw").write_bytes(images.transpose(0, 1, 3, 2).tobytes())
    with tarfile.open(tmp_path / "stl.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "raw", "stl10_binary/train_X.bin")
    monkeypatch.setattr(downloads, "fetch", lambda name, file: tmp_path / "stl.tar.gz")
    monkeypatch.setenv("LPROX_CACHE", str(tmp_path))
    monkeypatch.delenv("LPROX_DATA", raising=False)
    train, validation = (pictures("stl10", split, colour=True) for split in ("train", "validation"))
    assert (len(train), len(validation)) == (9, 2)
    np.testing.assert_allclose(train[0].read(), images[1] / 255, rtol=1e-6)


def test_mr_slices_are_split(public_data):
    validation, test = (fingerprints("mr-slices", split) for split in ("validation", "test"))
    assert (len(validation), len(test), len(validation & test)) == (8, 32, 0)


@pytest.mark.parametrize("data", ["ryu2019", "bsd68", "ct-head"])
@pytest.mark.parametrize("split", ["train", "validation"])
def test_test_sets_are_for_nothing_else(data, split):
    with pytest.raises(InputError, match="kept for test"):
        pictures(data, split)


def test_a_folder_gives_its_images_in_name_order_without_stray_files(tmp_path, write_images):
    write_images(tmp_path, ["b é.PNG", "a.png", "a.bmp"])
    for stray in ".DS_Store", "._a.png", "notes.txt":
        (tmp_path / stray).write_text("stray")
    assert [picture.name for picture in pictures(str(tmp_path), "test")] == ["a.bmp", "a.png", "b é"]


def test_a_folder_may_hold_a_folder_for_each_split(tmp_path, write_images):
    write_images(tmp_path / "train", ["one.png"])
    write_images(tmp_path / "test", ["two.png"])
    assert [pictures(str(tmp_path), split)[0].name for split in ("train", "test")] == ["one", "two"]
    with pytest.raises(InputError, match=r"validation holds no images"):
        pictures(str(tmp_path), "validation")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A set of one file on a loopback server."""
    (tmp_path / "remote.bin").write_bytes(b"content")
    (tmp_path / "set.txt").write_text(f"file.bin {hashlib.sha256(b'content').hexdigest()} remote.bin\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(downloads, "SOURCE", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(downloads, "CHECKSUMS", tmp_path)
    monkeypatch.setenv("LPROX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield tmp_path / "remote.bin"
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once(served):
    first = downloads.fetch("set", "file.bin")
    served.unlink()
    assert downloads.fetch("set", "file.bin").read_bytes() == first.read_bytes() == b"content"


@pytest.mark.parametrize(
    ("spoil", "cause"), [(lambda p: p.write_text("x"), "checksum"), (lambda p: p.unlink(), "HTTP")]
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(served, spoil, cause):
    spoil(served)
    with pytest.raises(InputError, match=f"{cause}.*LPROX_DATA"):
        downloads.fetch("set", "file.bin")
    assert not list(served.parent.glob("cache/set/*"))


@pytest.mark.parametrize("name", ["ryu2019", "bsd68"])
def test_the_checksums_are_those_of_the_public_files(public_data, name):
    for file, (checksum, _) in downloads._listing(name).items():
        assert hashlib.sha256((public_data / name / file).read_bytes()).hexdigest() == checksum
