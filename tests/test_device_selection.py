"""Choosing the training device. No GPU is used: torch is patched to report one."""

import pytest
import torch

from slu.runtime.errors import UserError
from slu.training.devices import choose_device, has_bfloat16


def test_unsupported_gpu_falls_back_to_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (6, 1))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    with pytest.warns(match="training on the CPU"):
        assert choose_device("auto").type == "cpu"
    with pytest.raises(UserError, match="sm_61, and this torch needs sm_75"):
        choose_device("cuda")
    assert not has_bfloat16(torch.device("cuda"))
