"""The `logmel` front end, which is also the input of Whisper's encoder."""

import torch
import torchaudio
from torch import Tensor, nn
from torch.nn import functional as F

from slu.runtime.types import SAMPLE_RATE

WINDOW_SAMPLES = SAMPLE_RATE * 25 // 1000
HALF_WINDOW_SAMPLES = WINDOW_SAMPLES // 2
HOP_SAMPLES = SAMPLE_RATE * 10 // 1000
MEL_BAND_COUNT = 80
DYNAMIC_RANGE_BELS = 8.0
BELS_PER_UNIT = 4  # of the output
PEAK_VALUE = 1.25


class LogMel(nn.Module):
    """Whisper's log-mel spectrogram, shifted so that its maximum is `PEAK_VALUE`, which makes it invariant to gain.

    ONNX Runtime's Fourier transform is slower than a matrix product. The window is symmetric, so folding each frame
    about its center halves that product: the cosines multiply the sum of the halves, and the sines their difference.
    """

    cosines: Tensor
    sines: Tensor
    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        half_window = torch.hann_window(WINDOW_SAMPLES)[HALF_WINDOW_SAMPLES:, None]
        basis = torch.fft.rfft(torch.eye(HALF_WINDOW_SAMPLES, WINDOW_SAMPLES)) * half_window
        basis[0] /= 2  # The center sample is in both halves.
        self.register_buffer("cosines", basis.real.contiguous())
        self.register_buffer("sines", basis.imag.contiguous())
        filters = torchaudio.functional.melscale_fbanks(
            HALF_WINDOW_SAMPLES + 1, 0, SAMPLE_RATE / 2, MEL_BAND_COUNT, SAMPLE_RATE, norm="slaney", mel_scale="slaney"
        )
        self.register_buffer("filters", filters)

    def forward(self, waveform: Tensor) -> Tensor:
        """Return the spectrogram (1, frames, MEL_BAND_COUNT) of `waveform` (1, samples) plus 60 ms of silence."""
        padding = (2 * HOP_SAMPLES, 9 * HOP_SAMPLES - waveform.shape[1] % HOP_SAMPLES)
        hops = F.pad(waveform, padding).reshape(1, -1, HOP_SAMPLES)
        # Both halves of each frame start at its center sample, so the left one is reversed.
        overhang = HALF_WINDOW_SAMPLES - HOP_SAMPLES
        right = torch.cat([hops[:, 2:-2], hops[:, 3:-1, :overhang]], dim=2)
        left = torch.cat([hops[:, :-4, 1 + HOP_SAMPLES - overhang :], hops[:, 1:-3], right[:, :, :1]], dim=2).flip(2)
        real = (right + left) @ self.cosines
        imaginary = (right - left) @ self.sines
        bels = ((real * real + imaginary * imaginary) @ self.filters).clamp(min=1e-12).log10()
        return (bels - bels.max()).clamp(min=-DYNAMIC_RANGE_BELS) / BELS_PER_UNIT + PEAK_VALUE
