"""Putting the pretrained transducer and a grammar into a stored model. It needs neither training nor torch."""

from dataclasses import asdict, replace
from pathlib import Path

from slu.grammar.joined_numbers import add_joined_numbers
from slu.grammar.loading import Grammar, list_intents
from slu.grammar.orthography import build_orthography, find_unspellable_words
from slu.models.parakeet import LANGUAGES, TOKENIZER, WEIGHTS, get_transducer_files
from slu.runtime.artifact.card import ModelCard
from slu.runtime.artifact.files import StoredModel
from slu.runtime.confidence import Calibration
from slu.runtime.decoding.transducer import TRANSDUCER_FILES
from slu.runtime.errors import raise_problems
from slu.runtime.grammar.normalization import get_base_language
from slu.runtime.recognizers.config import CtcConfig, EnsembleConfig
from slu.runtime.recognizers.transducer import ORTHOGRAPHY_SECTION
from slu.storage.hub import download_files

EARLY_DECODE_FRAMES = 4  # The encoder takes longer than a pause takes to confirm.
NOTICE_FILE = "transducer_notice.txt"
NOTICE = b"""The files transducer_* hold parakeet-tdt-0.6b-v3, by NVIDIA (https://huggingface.co/nvidia/parakeet-tdt-0.6b-v3),
under the licence CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/).
They were changed from the original: converted to ONNX, with weights quantized to 7 bits.
"""


def has_transducer(language: str) -> bool:
    return get_base_language(language) in LANGUAGES


def prepare_transducer(grammar: Grammar, cache_directory: Path) -> None:
    """Check `grammar`, and only then download and convert the transducer."""
    raise_problems("the sentences", find_unspellable_words(grammar))
    download_files([TOKENIZER], later_files=[WEIGHTS])  # If this fails, the message lists both files.
    get_transducer_files(cache_directory)


def add_transducer(model: StoredModel, grammar: Grammar, cache_directory: Path) -> StoredModel:
    """Return `model`, which has a sentences file, with the transducer's files and all of `grammar`."""
    files, outline = get_transducer_files(cache_directory), _include_all_templates(grammar)
    orthography = add_joined_numbers(build_orthography(outline), outline.automaton, grammar.language)
    model = replace(model, files={**model.files, **files, NOTICE_FILE: NOTICE}).replace_grammar(grammar.dynamic)
    endpointing = replace(model.card.endpointing, early_decode_frames=EARLY_DECODE_FRAMES)
    model = model.replace_card(intents=grammar.all_intents, endpointing=endpointing)
    return model.replace_sentences(**{ORTHOGRAPHY_SECTION: asdict(orthography)})


def build_ensemble(model: StoredModel, network_card: ModelCard) -> StoredModel:
    """Return the uncalibrated ensemble of `model`'s files and the calibrated network that `network_card` describes.

    If `model` is already an ensemble, it keeps its other constants.
    """
    network, calibration = network_card.recognizer, network_card.calibration
    assert isinstance(network, CtcConfig)
    config = model.card.recognizer
    if isinstance(config, EnsembleConfig):
        config = replace(config, network=network, network_calibration=calibration)
    else:
        config = EnsembleConfig(network=network, network_calibration=calibration)
    card = replace(network_card, recognizer=config, calibration=Calibration("softmax"))
    return replace(model, card=replace(card, intents=model.card.intents, endpointing=model.card.endpointing))


def extract_network(model: StoredModel) -> StoredModel | None:
    """Return an ensemble's trained network as a compact model, or None if `model` is no ensemble."""
    if not isinstance(config := model.card.recognizer, EnsembleConfig):
        return None
    files = {name: file for name, file in model.files.items() if name not in (*TRANSDUCER_FILES, NOTICE_FILE)}
    return replace(model, files=files).replace_card(
        intents=list_intents(model.get_automaton()), recognizer=config.network, calibration=config.network_calibration
    )


def _include_all_templates(grammar: Grammar) -> Grammar:
    """Return `grammar` with the words and numbers of the templates that have a wildcard or an empty list too."""
    return replace(grammar, automaton=grammar.dynamic.build_outline(), spellings=grammar.all_spellings)
