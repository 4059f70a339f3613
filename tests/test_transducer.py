"""The converted Parakeet against transformers' implementation, on synthetic speech."""

import numpy as np
import pytest
import torch

from slu.models.parakeet import REPOSITORY, get_transducer_files
from slu.runtime.decoding.transducer import ENCODER_FILE, Lattice, Transducer
from slu.runtime.decoding.transducer_search import decode_greedy
from slu.runtime.types import SAMPLE_RATE
from tests.live import build_stream, synthesize_speech


@pytest.mark.xdist_group("transducer")
def test_converted_graphs_match_transformers(transducer_cache):
    from transformers import AutoProcessor, ParakeetForTDT

    transducer = Transducer(get_transducer_files(transducer_cache)[ENCODER_FILE].parent)
    processor, reference = AutoProcessor.from_pretrained(REPOSITORY), ParakeetForTDT.from_pretrained(REPOSITORY)
    for text in ("turn on the kitchen lights", "what is the weather like in the morning"):
        waveform = build_stream(0.2, synthesize_speech(transducer_cache, text), 0.2)
        lattice = Lattice(transducer, transducer.encode(waveform))
        inputs = processor(waveform, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        with torch.no_grad():
            expected_frames = reference.get_audio_features(**inputs).pooler_output[0, : len(lattice.frames)].numpy()
            expected_tokens = reference.generate(**inputs, return_dict_in_generate=True).sequences
        error = np.linalg.norm(lattice.frames - expected_frames) / np.linalg.norm(expected_frames)
        assert error < 0.15
        expected_text = processor.batch_decode(expected_tokens, skip_special_tokens=True)[0]
        assert decode_greedy(lattice).text.strip() == expected_text.strip()
        assert text in expected_text.lower()
