"""Selection of the training device and precision."""

import warnings

import torch

from slu.runtime.errors import UserError


def choose_device(name: str) -> torch.device:
    """Return the device for `name`, which is "cpu", "cuda" or "auto".

    "auto" falls back to the CPU if torch lists a GPU that it cannot use, such as one that is older than its kernels.
    """
    if name == "cpu":
        return torch.device("cpu")
    cuda_error = _diagnose_cuda()
    if cuda_error is None:
        return torch.device("cuda")
    if name == "cuda":
        raise UserError(f"device: 'cuda' was requested, but {cuda_error}")
    if torch.cuda.is_available():
        warnings.warn(f"training on the CPU, since {cuda_error}", stacklevel=1)
    return torch.device("cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` supports bfloat16 in hardware. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _diagnose_cuda() -> str | None:
    """Return the reason why torch cannot use CUDA, or None if it can."""
    if not torch.cuda.is_available():
        return "torch finds no CUDA device"
    try:
        major, minor = torch.cuda.get_device_capability()
        architectures = [name for name in torch.cuda.get_arch_list() if "sm_" in name]
        min_capability = min((int(name.removeprefix("sm_").rstrip("af")) for name in architectures), default=0)
        if 10 * major + minor < min_capability:
            return f"this GPU is sm_{major}{minor}, and this torch needs sm_{min_capability} or later"
        matrix = torch.ones(8, 8, device="cuda")
        (matrix @ matrix).sum().item()
    except RuntimeError as error:
        return f"torch cannot run on this GPU ({str(error).splitlines()[0]})"
    return None
