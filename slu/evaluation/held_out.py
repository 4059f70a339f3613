"""Corpora for calibrating and testing a stored model, without the clips that it was fitted on."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from slu.augmentation.corpus import Corpus, build_corpus, hash_speaker
from slu.augmentation.held_out_corpus import build_held_out_corpus
from slu.data import splits
from slu.data.clips import Clip, Split, filter_commands, filter_split
from slu.data.sources import DataSources, read_sources
from slu.runtime.artifact.card import UNNAMED_SPEAKER, Provenance
from slu.runtime.artifact.files import StoredModel
from slu.runtime.errors import UserError, raise_problems
from slu.settings import HOME_ASSISTANT_DATA, CommonSettings
from slu.tts.default_voices import get_default_voices
from slu.tts.voices import get_voice_language, load_voices


def build_calibration_corpus(
    settings: CommonSettings, model: StoredModel, earlier_provenances: Sequence[Provenance]
) -> Corpus:
    """Split the model's own data as in training, and other data as in its calibration and `earlier_provenances`."""
    provenance, sources = model.card.provenance, _read_sources(settings, [model])
    if _is_training_data(sources, provenance):
        clips = _restore_training_splits(sources, provenance)
    else:
        sources = _exclude_fitted_clips(sources, provenance.trained_digests)
        earlier_splits: dict[str, Split] = {}
        for earlier in (provenance, *earlier_provenances):
            earlier_splits |= splits.map_digests_to_splits(earlier.calibration_splits)
        clips = splits.assign_splits(sources.recordings, splits.CALIBRATION_FRACTIONS, earlier_splits)
    corpus = _build_corpus(settings, [model], sources, clips, list(splits.CALIBRATION_FRACTIONS))
    corpus.require_splits(Split.TUNE, Split.TEST)
    return corpus


def build_test_corpus(
    settings: CommonSettings, models: Sequence[StoredModel], excluded_intents: Collection[str] = ()
) -> Corpus:
    """Return the test split of the first model's data, which is the default, or the whole of any other data.

    Clips that any of `models` was fitted on are left out, as are the recordings of `excluded_intents`.
    """
    provenances = [model.card.provenance for model in models]
    fitted_digests = {
        digest for provenance in provenances for digest in provenance.trained_digests | provenance.calibrated_digests
    }
    sources = _read_sources(settings, models, excluded_intents)
    if _is_training_data(sources, provenances[0]):
        clips = _restore_training_splits(sources, provenances[0])
    else:
        sources = _exclude_fitted_clips(sources, fitted_digests)
        clips = splits.assign_splits(sources.recordings, {Split.TEST: 1.0}, {})
    corpus = _build_corpus(settings, models, sources, clips, [Split.TEST])
    test_clips = [clip for clip in filter_split(corpus.clips, Split.TEST) if clip.digest not in fitted_digests]
    corpus = replace(corpus, clips=test_clips)
    if not corpus.get_commands(Split.TEST):
        raise UserError(f"every test clip of {sources.name} has been used to fit a model; give new recordings")
    return corpus


def find_trained_speakers(provenance: Provenance, cache_directory: Path) -> list[str]:
    """Return `provenance.trained_speakers`. Format 1 did not store them, so they are read from its training data."""
    if provenance.trained_speakers is not None or not (trained_digests := provenance.trained_digests):
        return provenance.trained_speakers or []
    try:
        recordings = read_sources(_get_training_paths(provenance), cache_directory, for_training=False).recordings
    except UserError:
        return [UNNAMED_SPEAKER]
    trained_clips = [clip for clip in recordings if clip.digest in trained_digests]
    speakers = set(map(hash_speaker, filter_commands(trained_clips)))
    if len(trained_clips) < len(trained_digests):
        speakers.add(UNNAMED_SPEAKER)
    return sorted(speakers)


def _read_sources(
    settings: CommonSettings, models: Sequence[StoredModel], excluded_intents: Collection[str] = ()
) -> DataSources:
    card = models[0].card
    language = _get_language(card.provenance)
    sources = read_sources(settings.data or _get_training_paths(card.provenance), settings.cache_dir, False, language)
    lexicon = card.provenance.paths and card.provenance.paths.lexicon
    sources = sources.apply_lexicon(Path(lexicon) if lexicon and sources.grammar else None).exclude_recordings(
        {clip.digest for clip in sources.recordings if clip.intent in excluded_intents}
    )
    unknown_intents = sorted(set(sources.intents) - set(card.intents))
    raise_problems(sources.name, [f"{card.provenance.name} has no intent {intent!r}" for intent in unknown_intents])
    grammar = next((model.grammar or model.automaton for model in models if model.automaton), None)
    return sources.complete_labels(grammar, language) if grammar else sources


def _get_training_paths(provenance: Provenance) -> list[Path]:
    subject = f"the data that {provenance.name} was trained on"
    if provenance.paths is None:
        raise UserError(f"cannot use {subject}: its run is not in this store; say where the data is with data=")
    paths = list(map(Path, provenance.paths.data))
    missing_paths = [path for path in paths if path != HOME_ASSISTANT_DATA and not path.exists()]
    raise_problems(subject, [f"{path} is no longer there; say where it is with data=" for path in missing_paths])
    return paths


def _get_language(provenance: Provenance) -> str:
    return provenance.language or get_voice_language(provenance.paths.voices if provenance.paths else ())


def _is_training_data(sources: DataSources, provenance: Provenance) -> bool:
    """Return whether `sources` has the recordings that the model was trained with, in known splits, and no others.

    Those of the train split may be absent, as a log's model-labeled rows are outside training.
    """
    known_digests = splits.map_digests_to_splits(provenance.training_splits).keys()
    digests = {clip.digest for clip in sources.recordings}
    has_same_recordings = known_digests - provenance.training_splits.get(Split.TRAIN, []) <= digests <= known_digests
    return has_same_recordings or (bool(known_digests) and sources.fingerprint == provenance.data_fingerprint)


def _restore_training_splits(sources: DataSources, provenance: Provenance) -> list[Clip]:
    split_by_digest = splits.map_digests_to_splits(provenance.training_splits)
    return [
        replace(clip, split=split_by_digest[clip.digest])
        for clip in sources.recordings
        if clip.digest in split_by_digest
    ]


def _exclude_fitted_clips(sources: DataSources, fitted_digests: Collection[str]) -> DataSources:
    sources = sources.exclude_recordings(fitted_digests)
    if not sources.grammar and not filter_commands(sources.recordings):
        raise UserError(f"every clip of {sources.name} has been used to fit the model; give new recordings")
    return sources


def _build_corpus(
    settings: CommonSettings,
    models: Sequence[StoredModel],
    sources: DataSources,
    clips: Sequence[Clip],
    needed_splits: Sequence[Split],
) -> Corpus:
    """Generate clips as the first model's own run did, so that they are cached and none was trained on."""
    provenance = models[0].card.provenance
    language, voices = _get_language(provenance), provenance.paths.voices if provenance.paths else ()
    max_clips = provenance.max_clips if _is_training_data(sources, provenance) else None
    if provenance.architecture == "pretrained":
        return build_held_out_corpus(sources, clips, needed_splits, voices, language, settings.cache_dir, max_clips)
    voice_set = load_voices(voices or (get_default_voices(language) if sources.grammar else ()), language)
    corpus = build_corpus(sources, clips, voice_set, settings.cache_dir, max_clips)
    return corpus if any(model.automaton for model in models) else corpus.to_classifier_corpus()
