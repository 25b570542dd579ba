import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from lprox.errors import InputError
from lprox.networks.compact import CompactDenoiser
from lprox.networks.learned_prox import LearnedProx
from lprox.networks.network import Denoiser, Network
from lprox.networks.storage import SHIPPED, load_weights, save_weights

LEVEL = torch.tensor(0.1)


@pytest.mark.parametrize("shape", [(8, 8), (21, 34), (32, 17)])
def test_the_denoiser_follows_changes_of_contrast_and_brightness(shape):
    network, y = load_weights("denoiser", Denoiser).network, torch.rand(2, 1, *shape)
    torch.testing.assert_close(network(3 * y + 0.7, 3 * LEVEL), 3 * network(y, LEVEL) + 0.7, atol=1e-4, rtol=0)


def test_weights_and_card_survive_a_round_trip(tmp_path):
    network, y = CompactDenoiser((4, 6), (1, 2)), torch.rand(1, 1, 12, 12)
    save_weights(tmp_path / "w.safetensors", network, {"seed": 3})
    loaded = load_weights(str(tmp_path / "w.safetensors"), Denoiser)
    assert loaded.card == {"seed": 3}
    torch.testing.assert_close(loaded.network(y, LEVEL), network(y, LEVEL))


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.safetensors")), ids=lambda path: path.stem)
def test_shipped_weights_carry_the_card_that_lies_beside_them(path):
    readable = json.loads(path.with_suffix(".json").read_text())
    assert {"command", "seed", "data", "training_seconds", "selected"} <= readable.keys()
    assert readable.items() <= load_weights(path.stem, Network).card.items()


@pytest.mark.parametrize("prefix", ["dncnn", "module.dncnn"])
def test_folding_batch_norm_changes_nothing(tmp_path, prefix):
    layers = [nn.Conv2d(1, 8, 3, padding=1, bias=False), nn.ReLU()]
    for _ in range(4):
        layers += [nn.Conv2d(8, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU()]
    published = nn.Sequential(*layers, nn.Conv2d(8, 1, 3, padding=1, bias=False))
    for tensor in published.state_dict().values():
        if tensor.ndim == 1:
            tensor.uniform_(0.5, 1.5)
    torch.save({f"{prefix}.{key}": value for key, value in published.state_dict().items()}, tmp_path / "p.pth")
    y = torch.rand(2, 1, 11, 14)
    folded = load_weights(str(tmp_path / "p.pth"), Denoiser).network
    torch.testing.assert_close(folded(y, LEVEL), y - published.eval()(y))


def test_pickled_code_is_refused_and_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"dncnn.0.weight": Touch()}, tmp_path / "code.pth")
    with pytest.raises(InputError, match="only tensors"):
        load_weights(str(tmp_path / "code.pth"), Denoiser)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("none.pth", lambda path: None, "no weights file"),
        ("empty.pth", lambda path: path.touch(), "damaged"),
        ("text.pth", lambda path: path.write_text("<html>404</html>"), "damaged"),
        ("list.pth", lambda path: torch.save([1], path), "does not hold"),
        ("rgb.pth", lambda path: torch.save(nn.Sequential(nn.Conv2d(3, 3, 3)).state_dict(), path), "grey"),
        (
            "cut.safetensors",
            lambda path: path.write_bytes((SHIPPED / "denoiser.safetensors").read_bytes()[:-9]),
            "damaged",
        ),
        ("foreign.safetensors", lambda path: save_file({"a": torch.ones(1)}, path), "not written by"),
        (
            "new.safetensors",
            lambda path: save_file({}, path, {"lprox": '{"format_version": 99}'}),
            "newer lprox",
        ),
    ],
)
def test_bad_weights_files_are_named(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message) as error:
        load_weights(str(tmp_path / name), Denoiser)
    assert name in str(error.value)


def test_weights_of_the_wrong_kind_are_refused():
    with pytest.raises(InputError, match="LearnedProx is needed"):
        load_weights("denoiser", LearnedProx)
