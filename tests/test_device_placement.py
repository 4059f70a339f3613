"""The training loop on torch's fake tensors, which have a device and a shape but no data. No GPU is used.

An operation on fake tensors of two devices raises, as it does on real ones.
"""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from slu.grammar.loading import read_grammar
from slu.models.logmel import MEL_BAND_COUNT
from slu.models.whisper import WHISPER_SIZES
from slu.settings import TrainFilmSettings, TrainSelectiveSettings
from slu.training import loop, networks
from slu.training.batches import Example, collate_examples
from slu.training.objectives import ClassificationObjective, CtcObjective
from slu.training.recipe import Recipe
from tests.helpers import write_file

DEVICE = torch.device("cuda", 0)


def move_module(module, device):
    """Replace `nn.Module.to`, which swaps the contents of parameters, and cannot do that to fake ones."""
    for child in module.modules():
        for name, parameter in child.named_parameters(recurse=False):
            setattr(child, name, torch.nn.Parameter(parameter.detach().to(device)))
        for name, buffer in child.named_buffers(recurse=False):
            setattr(child, name, buffer.to(device))
    return module


def compute_fake_ctc_loss(log_probabilities, *tensors, **_):
    """Replace `ctc_loss`, which reads its arguments' data."""
    assert {tensor.device for tensor in tensors} == {log_probabilities.device}
    return log_probabilities.sum((0, 2))


@pytest.fixture
def fake_device(monkeypatch):
    """Train on `DEVICE`, on the calling thread since the fake mode is thread-local. Data that is read is constant."""
    create_generator = torch.Generator
    monkeypatch.setattr(loop, "choose_device", lambda _: DEVICE)
    monkeypatch.setattr(loop, "has_bfloat16", lambda _: False)
    monkeypatch.setattr(loop, "create_thread_pool", lambda _: nullcontext(SimpleNamespace(map=map)))
    monkeypatch.setattr(torch.nn.Module, "to", move_module)
    monkeypatch.setattr(torch.nn.Module, "cpu", lambda module: move_module(module, "cpu"))
    monkeypatch.setattr(torch, "Generator", lambda *_: create_generator())
    monkeypatch.setattr(FakeTensor, "item", lambda _: 1.0)
    monkeypatch.setattr(FakeTensor, "__int__", lambda _: 1, raising=False)
    monkeypatch.setattr(torch, "equal", lambda first, second: first.device == second.device or pytest.fail("devices"))
    monkeypatch.setattr(torch.nn.functional, "ctc_loss", compute_fake_ctc_loss)


@pytest.mark.parametrize(
    ("family", "is_ctc", "features"),
    [
        ("film", False, "logmel"),
        ("film", True, "whisper"),
        ("selective", False, "whisper"),
        ("selective", True, "logmel"),
    ],
)
def test_training_keeps_tensors_on_one_device(fake_device, monkeypatch, tmp_path, family, is_ctc, features):
    objective = ClassificationObjective(["go", "stop"], 0.05, 0.6)
    if is_ctc:
        objective = CtcObjective(
            read_grammar([write_file(tmp_path / "a.yaml", "go: [go]\nstop: [stop]")], "en", []), []
        )
    channel_count = MEL_BAND_COUNT if features == "logmel" else 2 * WHISPER_SIZES[features].width
    batch = collate_examples([Example(np.ones((count, channel_count), np.float16), (1,)) for count in (24, 32)])
    training_set = type("TrainingSet", (list,), {"recipe": Recipe(standardize_features=features != "logmel")})([0])
    loader = SimpleNamespace(
        training_set=training_set,
        objective=objective,
        front_end=SimpleNamespace(name=features),
        augmenter=SimpleNamespace(environments=["quiet", "kitchen"]),
        iterate_batches=lambda *_: (batch for _ in range(1)),
    )
    context = SimpleNamespace(loader=loader)
    if family == "film":
        settings, network = TrainFilmSettings(), networks.create_film_network("film_snr", context, 0)
        loss = networks.create_film_loss(context, settings)
    else:
        settings, network = TrainSelectiveSettings(), networks.create_selective_network(context, 0)
        loss = networks.create_selective_loss(context, settings)
    loss_devices = []

    def record_loss(outputs, batch):
        loss_devices.append((value := loss(outputs, batch)).device)
        return value

    def create_gradients(_):
        """Replace the backward pass, which needs a CUDA context. It puts each gradient on its parameter's device."""
        for parameter in network.parameters():
            parameter.grad = torch.zeros_like(parameter)

    monkeypatch.setattr(torch.Tensor, "backward", create_gradients)
    with FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv()):
        loop.train_networks({family: network}, record_loss, loader, [batch], settings, 1)
    assert loss_devices == [DEVICE]
    assert {tensor.device.type for tensor in network.state_dict().values()} == {"cpu"}
