"""The steps of `build`: validating its input, assembling the model, and testing it. Nothing is fitted."""

import math
from pathlib import Path
from typing import NamedTuple

from slu.augmentation.corpus import Corpus
from slu.augmentation.held_out_corpus import build_held_out_corpus
from slu.augmentation.noise import NoiseBank
from slu.augmentation.trials import build_non_command_trials, build_quick_trials
from slu.data import splits
from slu.data.clips import Split, filter_split
from slu.data.sources import DataSources, read_sources
from slu.evaluation.assessment import EvaluationResult
from slu.evaluation.certificate import CertificateScope, describe_conditions
from slu.evaluation.scoring import ScoredTrials, Scorer
from slu.grammar.examples import select_example_lists
from slu.grammar.loading import Grammar
from slu.models.parakeet import LANGUAGES
from slu.models.transducer import add_transducer, has_transducer
from slu.runtime.artifact.card import Certificate, InputPaths, ModelCard, Provenance
from slu.runtime.artifact.files import StoredModel, encode_sentences
from slu.runtime.confidence import Calibration
from slu.runtime.errors import UserError
from slu.runtime.formatting import format_list
from slu.runtime.recognizers.config import TransducerConfig
from slu.settings import BuildSettings
from slu.tts.language import get_default_language, resolve_language


class BuildInputs(NamedTuple):
    sources: DataSources
    grammar: Grammar
    language: str


def read_build_inputs(settings: BuildSettings) -> BuildInputs:
    """Read and validate `settings.data`, without any download."""
    if settings.language:
        _validate_language(settings.language)
    sources = read_sources(settings.data, settings.cache_dir, False, get_default_language(settings))
    if not (grammar := sources.grammar) or sources.recording_only_intents:
        raise UserError(
            "build needs sentences for every intent, and these have only recordings: "
            f"{format_list(sources.recording_only_intents)}. Add a sentence file to data, or use train_film."
        )
    _validate_language(grammar.language)
    language = resolve_language(settings, sources)
    return BuildInputs(sources.complete_labels(grammar.dynamic, language), grammar, language)


def build_quick_corpus(settings: BuildSettings, inputs: BuildInputs) -> Corpus:
    """Return a test split of the recordings, or of synthetic speech. A manifest's own test split is kept."""
    sources, cache_directory, max_clips = inputs.sources, settings.cache_dir, settings.max_clips
    recordings = filter_split(splits.assign_splits(sources.recordings, {Split.TEST: 1.0}, {}), Split.TEST)
    recordings = splits.limit_clips(recordings, max_clips)
    corpus = build_held_out_corpus(
        sources, recordings, [Split.TEST], settings.voices, inputs.language, cache_directory, max_clips
    )
    corpus.require_splits(Split.TEST)
    return corpus


def build_pretrained_model(
    settings: BuildSettings, inputs: BuildInputs, corpus: Corpus, noise: NoiseBank
) -> StoredModel:
    """Return the model at its recognizer's lowest threshold. It lists no splits, so `calibrate` may use any clip."""
    advice = CertificateScope(inputs.grammar.all_intents, (), describe_conditions(noise)).build_advice(
        [], False, settings.max_risk
    )
    provenance = Provenance(
        name=settings.name,
        architecture="pretrained",
        features="parakeet",
        max_clips=settings.max_clips,
        data_fingerprint=inputs.sources.fingerprint,
        training_splits={},
        trained_speakers=[],
        synthetic_speech=corpus.get_commands(Split.TEST)[0].is_synthetic,
        generated_noise=noise.is_generated,
        language=inputs.language,
        paths=InputPaths(
            list(map(str, settings.data)),
            str(settings.noise) if settings.noise else None,
            list(settings.voices),
            str(settings.lexicon) if settings.lexicon else None,
        ),
    )
    certificate = Certificate(False, settings.max_risk, advice=advice)
    return assemble_pretrained_model(inputs.grammar, certificate, provenance, settings.cache_dir)


def assemble_pretrained_model(
    grammar: Grammar, certificate: Certificate, provenance: Provenance, cache_directory: Path
) -> StoredModel:
    config = TransducerConfig()
    card = ModelCard(
        intents=grammar.all_intents,
        environments=[],
        recognizer=config,
        calibration=Calibration("softmax", threshold=config.min_threshold),
        certificate=certificate,
        provenance=provenance,
    )
    model = StoredModel(card, encode_sentences(grammar.automaton))
    return add_transducer(model, grammar, cache_directory)


def run_quick_test(model: StoredModel, corpus: Corpus, noise: NoiseBank, cache_directory: Path) -> EvaluationResult:
    """Test `model`. If it has no command without a context, it is given the examples that the corpus speaks."""
    grammar = model.get_grammar()
    example_lists = select_example_lists(grammar)
    tested_model = model.replace_grammar(grammar.replace_expanded_lists(example_lists)) if example_lists else model
    scorer = Scorer({"model": tested_model}, noise, cache_directory)
    trial_sets = {
        "Testing": build_quick_trials(corpus.get_commands(Split.TEST), noise),
        "Testing non-commands": build_non_command_trials(corpus.get_non_commands(Split.TEST), noise),
    }
    test, non_commands = (
        scorer.score_trials(trials, description)["model"].build_predictions(model.card.calibration)
        for description, trials in trial_sets.items()
    )
    return EvaluationResult(model, ScoredTrials([], []), math.nan, test, non_commands)


def _validate_language(language: str) -> None:
    if not has_transducer(language):
        raise UserError(
            f"language: the pretrained transducer does not support {language!r}, only {', '.join(LANGUAGES)}. "
            "Use train_film, which trains a model on your sentences or recordings."
        )
