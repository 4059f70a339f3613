import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from slu.models.export import export_network
from slu.models.film import FilmNetwork, compute_film_loss
from slu.models.front_end import FrontEnd
from slu.models.graph_partition import split_front_end
from slu.models.layers import HeadSpec
from slu.models.selective import SelectiveNetwork, compute_selective_loss
from slu.models.whisper import WHISPER_SIZES, WhisperEncoder
from slu.runtime.audio.silence import trim_silence
from slu.runtime.onnx_model import OnnxModel
from slu.runtime.types import SAMPLE_RATE
from slu.training.objectives import ClassificationObjective
from tests.helpers import generate_tone

ARCHITECTURES = ["baseline", "film", "film_snr", "selective", "film/ctc", "selective/ctc"]
CHANNEL_COUNTS = {"logmel": 80, "whisper": 768}


def build_network(architecture, feature_name, perturb=True):
    """Return a seeded, frozen network whose weights are rounded to float16, as the export stores them."""
    torch.manual_seed(0)
    variant, _, ctc_suffix = architecture.partition("/")
    head = HeadSpec(5, per_frame=bool(ctc_suffix))
    if variant == "selective":
        network = SelectiveNetwork(feature_name, head)
    else:
        network = FilmNetwork(variant, feature_name, head, environment_count=3)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.copy_((parameter + perturb * 0.03 * torch.randn_like(parameter)).half())
    return network.eval().requires_grad_(False)


def run_unpadded(network, features):
    return network(features, torch.ones_like(features[:, :, :1]))


def compute_logits(network, features):
    return run_unpadded(network, features)["logits"]


@pytest.mark.parametrize("feature_name", ["whisper", "logmel"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("frame_count", [3, 21, 30])
def test_outputs_ignore_padding_and_other_batch_items(feature_name, architecture, frame_count):
    network = build_network(architecture, feature_name)
    features = torch.randn(2, 40, CHANNEL_COUNTS[feature_name])
    mask = (torch.arange(40) < torch.tensor([[frame_count], [40]]))[:, :, None].float()
    batch_outputs = network(features, mask)
    single_outputs = run_unpadded(network, features[:1, :frame_count])
    for name in network.served_outputs:
        actual, expected = batch_outputs[name][:1], single_outputs[name]
        if expected.ndim == 3:
            actual = actual[:, : expected.shape[1]]
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("feature_name", ["whisper", "logmel"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_exported_graph_matches_network(feature_name, architecture, cache_directory):
    network, front_end = build_network(architecture, feature_name), FrontEnd(feature_name, "int8", cache_directory)
    model_bytes = export_network(front_end.model, network, front_end.channels, network.served_outputs)
    merged_model = OnnxModel(model_bytes)
    front_end_model, trunk_model = map(OnnxModel, split_front_end(model_bytes))
    for seconds in (0.05, 0.33, 0.34, 1.01, 30.1):
        noise = np.random.default_rng(0).normal(0, 0.05, int(seconds * SAMPLE_RATE)).astype(np.float32)
        waveform = generate_tone(seconds=seconds) + noise
        expected = run_unpadded(network, torch.from_numpy(front_end(waveform))[None])
        merged_outputs = merged_model(trim_silence(waveform))
        split_outputs = trunk_model(front_end_model(trim_silence(waveform))["features"])
        for name in network.served_outputs:
            assert merged_outputs[name] == pytest.approx(expected[name][0].numpy(), abs=2e-3)
            assert merged_outputs[name] == pytest.approx(split_outputs[name], abs=1e-5)


@pytest.mark.parametrize(("feature_name", "max_megabytes"), [("whisper", 12), ("logmel", 2.5)])
@pytest.mark.parametrize("architecture", ["film_snr", "selective"])
def test_exported_graph_fits_size_limit(feature_name, max_megabytes, architecture, cache_directory):
    network, front_end = build_network(architecture, feature_name), FrontEnd(feature_name, "int8", cache_directory)
    model_bytes = export_network(front_end.model, network, front_end.channels, network.served_outputs)
    assert len(model_bytes) < max_megabytes * 1e6


def test_dropout_mask_matches_across_variants_and_changes_each_step():
    features = torch.randn(2, 30, CHANNEL_COUNTS["logmel"])
    baseline, film = (build_network(variant, "logmel", perturb=False).train() for variant in ("baseline", "film_snr"))
    first_logits, second_logits = compute_logits(baseline, features), compute_logits(baseline, features)
    assert not torch.equal(first_logits, second_logits)
    assert torch.equal(first_logits, compute_logits(film, features))


def test_film_equals_baseline_until_generator_changes():
    features = torch.randn(2, 30, CHANNEL_COUNTS["logmel"])
    baseline, film = (build_network(variant, "logmel", perturb=False) for variant in ("baseline", "film_snr"))
    assert torch.equal(compute_logits(baseline, features), compute_logits(film, features))
    film.generator.weight += 0.1
    assert not torch.allclose(compute_logits(baseline, features), compute_logits(film, features), atol=1e-2)


def test_selective_loss_matches_worked_example():
    def compute_loss(target_coverage):
        selection = torch.tensor([0.9, 0.3])
        prediction_loss, auxiliary_loss = torch.tensor([0.2, 2.0]), torch.tensor([0.4, 1.0])
        return compute_selective_loss(selection, prediction_loss, auxiliary_loss, target_coverage, 32, 0.5).item()

    # phi = 0.6; selective risk = (0.18 + 0.6) / 2 / 0.6 = 0.65; penalty = 32 * 0.2^2 = 1.28; auxiliary = 0.7
    assert compute_loss(0.8) == pytest.approx(0.5 * (0.65 + 1.28) + 0.5 * 0.7)
    assert compute_loss(0.5) == pytest.approx(0.5 * 0.65 + 0.5 * 0.7)


def test_selective_classifier_learns_and_selects_informative_clips():
    network = build_network("selective", "whisper", perturb=False).train().requires_grad_()
    class_means = torch.randn(3, 1, 768)
    has_signal = torch.arange(24) < 16
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(80):
        labels = torch.randint(3, (24,))
        outputs = run_unpadded(network, class_means[labels] * has_signal[:, None, None] + torch.randn(24, 4, 768))
        losses = (F.cross_entropy(outputs[head], labels, reduction="none") for head in ("logits", "auxiliary"))
        optimizer.zero_grad()
        compute_selective_loss(outputs["selection"].sigmoid(), *losses, 0.6, 32, 0.5).backward()
        optimizer.step()
    assert torch.equal(outputs["logits"].argmax(1)[has_signal], labels[has_signal])
    assert outputs["selection"][has_signal].min() > outputs["selection"][~has_signal].median()


@pytest.mark.parametrize("rejection_odds", [0.5, 1, 2])
def test_logit_adjustment_learns_rejection_odds_from_balanced_labels(rejection_odds):
    objective = ClassificationObjective(["go"], 0.0, rejection_odds)
    logits = torch.zeros(3, requires_grad=True)
    optimizer = torch.optim.Adam([logits], 0.05)
    for _ in range(300):
        optimizer.zero_grad()
        objective.compute_loss(logits.expand(2, 3), None, torch.tensor([[0], [1]])).mean().backward()
        optimizer.step()
    assert (logits[1] - logits[0]).exp().item() == pytest.approx(rejection_odds, rel=0.01)


def test_film_loss_ignores_unknown_targets():
    outputs = {"environment": torch.zeros(2, 4), "snr_db": torch.tensor([5.0, 99.0])}
    loss = compute_film_loss(
        outputs,
        task_loss=torch.tensor([1.0, 2.0]),
        environment=torch.tensor([2, -1]),
        snr=torch.tensor([5.0, math.nan]),
        weights=(0.3, 0.1),
    )
    assert loss.item() == pytest.approx(1.5 + 0.3 * math.log(4))


@pytest.mark.parametrize("size", WHISPER_SIZES.values(), ids=WHISPER_SIZES)
@torch.no_grad()
def test_encoder_matches_transformers_and_memory_approximates_padding(size):
    from transformers import WhisperFeatureExtractor, WhisperModel

    encoder = WhisperEncoder(size).eval()
    waveform = torch.from_numpy(generate_tone(200, 1) * generate_tone(3, 1) + 0.1 * generate_tone(1500, 1))[None]
    mel = encoder.logmel(F.pad(waveform, (0, 29 * SAMPLE_RATE)))[:, :3000]
    reference_inputs = WhisperFeatureExtractor()(waveform[0].numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt")
    reference_mel = reference_inputs.input_features.mT
    torch.testing.assert_close(mel[:, 3:] - mel.max(), reference_mel[:, 3:] - reference_mel.max(), atol=2e-3, rtol=0)

    def encode_first_second(mel, memories):
        x = encoder.embed_spectrogram(mel)
        for layer, memory in zip(encoder.layers, memories, strict=True):
            x = layer(x, memory=memory)
        return x[:, :50]

    reference_encoder = WhisperModel.from_pretrained(size.weights.repository).encoder
    no_memories = [None] * size.layer_count
    padded_output = encode_first_second(mel, no_memories)
    expected = reference_encoder(mel.mT).last_hidden_state[:, :50]
    torch.testing.assert_close(reference_encoder.layer_norm(padded_output), expected, atol=0.02, rtol=0.01)

    def compute_unpadded_distance(memories):
        return 1 - F.cosine_similarity(encode_first_second(mel[:, :106], memories), padded_output, dim=2).mean()

    assert compute_unpadded_distance(encoder.memories) < compute_unpadded_distance(no_memories) / 2
