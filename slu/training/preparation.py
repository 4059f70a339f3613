"""From settings to a training context. All input is validated before any download or speech synthesis."""

from collections.abc import Sequence
from typing import NamedTuple

from slu.augmentation.corpus import build_corpus
from slu.augmentation.noise import load_noise
from slu.data import splits
from slu.data.clips import Clip, Split, filter_split
from slu.data.sources import DataSources, read_sources
from slu.models import parakeet
from slu.models.front_end import FrontEnd
from slu.models.transducer import prepare_transducer
from slu.models.whisper import WHISPER_SIZES
from slu.runtime.artifact.card import Provenance
from slu.runtime.errors import UserError
from slu.storage.hub import download_files
from slu.training.augmenter import Augmenter
from slu.training.batches import BatchLoader
from slu.training.classification_task import ClassificationTask
from slu.training.context import TrainingContext
from slu.training.ctc_task import CtcTask
from slu.training.examples import TrainingSet
from slu.training.loop import compute_default_epochs
from slu.training.task import NetworkSettings, Task
from slu.training.warm_start import WarmStart
from slu.tts.default_voices import get_default_voices
from slu.tts.language import get_default_language, prepare_sentences, print_notices, resolve_language
from slu.tts.voices import list_voice_files, load_voices

DOWNLOAD_ADVICE = "Training on recordings with features=logmel needs no download."


class TrainingInputs(NamedTuple):
    sources: DataSources
    language: str
    task: Task


def read_inputs(settings: NetworkSettings) -> TrainingInputs:
    """Read and validate `settings.data`, and choose the task that it allows."""
    sources = read_sources(settings.data, settings.cache_dir, True, get_default_language(settings))
    language, sources = resolve_language(settings, sources), sources.apply_lexicon(settings.lexicon)
    if (grammar := sources.grammar) and not grammar.intents:
        raise UserError(
            f"cannot train on {sources.name}: every sentence has a wildcard or an empty list, so there is nothing to "
            "synthesize. Use build, which needs no training."
        )
    task = (
        CtcTask(settings, grammar) if grammar and not sources.recording_only_intents else ClassificationTask(settings)
    )
    return TrainingInputs(task.complete_labels(sources), language, task)


def build_context(
    settings: NetworkSettings,
    inputs: TrainingInputs,
    warm_start: WarmStart | None,
    earlier_provenances: Sequence[Provenance],
    checkpoint_uri: str,
) -> TrainingContext:
    """Download the pretrained files, split the recordings and synthesize the speech.

    Recordings keep the splits that they have in `earlier_provenances` and in `warm_start`.
    """
    sources, language, task = inputs
    noise = load_noise(settings.noise)
    needs_voices = sources.grammar or settings.features != "logmel"
    voices = list(settings.voices or get_default_voices(language)) if needs_voices else []
    second_opinion_features = task.select_second_opinion(warm_start)
    ensemble_grammar = task.select_ensemble_grammar(warm_start)
    sources = prepare_sentences(sources, uses_transducer=ensemble_grammar is not None)
    print_notices(sources)

    encoder_files = [
        WHISPER_SIZES[features].weights
        for features in (settings.features, second_opinion_features)
        if features in WHISPER_SIZES
    ]
    voice_files = [file for voice in voices for file in list_voice_files(voice)]
    transducer_files = [parakeet.TOKENIZER, parakeet.WEIGHTS] if ensemble_grammar else []
    download_files([*encoder_files, *task.list_downloads(), *voice_files], transducer_files, DOWNLOAD_ADVICE)
    voice_set = load_voices(voices, language)
    if ensemble_grammar:
        prepare_transducer(ensemble_grammar, settings.cache_dir)
    front_end = FrontEnd(settings.features, settings.encoder, settings.cache_dir)

    recordings = _split_recordings(sources, settings.max_clips, warm_start, earlier_provenances)
    corpus = build_corpus(sources, recordings, voice_set, settings.cache_dir, settings.max_clips)
    corpus.require_splits(Split.TRAIN, Split.TUNE, Split.TEST)
    recipe = task.build_recipe()
    corpus = task.prepare_corpus(corpus, front_end, voice_set)
    objective = task.create_objective(corpus, recipe)
    training_set = TrainingSet(list(filter(objective.has_target, filter_split(corpus.clips, Split.TRAIN))), recipe)
    return TrainingContext(
        settings=settings,
        task=task,
        corpus=corpus,
        noise=noise,
        voices=voices,
        language=language,
        loader=BatchLoader(training_set, Augmenter(noise, recipe.augmentation), objective, front_end),
        epochs=settings.epochs or compute_default_epochs(training_set, len(sources.intents)),
        warm_start=warm_start,
        second_opinion_features=second_opinion_features,
        ensemble_grammar=ensemble_grammar,
        checkpoint_uri=checkpoint_uri,
    )


def _split_recordings(
    sources: DataSources, max_clips: int | None, warm_start: WarmStart | None, earlier_provenances: Sequence[Provenance]
) -> list[Clip]:
    earlier_splits: dict[str, Split] = {}
    for provenance in [*earlier_provenances, *([warm_start.provenance] if warm_start else [])]:
        earlier_splits |= splits.map_digests_to_splits(provenance.training_splits)
    clips = splits.assign_splits(sources.recordings, splits.TRAINING_FRACTIONS, earlier_splits)
    clips = splits.limit_clips(clips, max_clips)
    if warm_start:
        return splits.pin_training_clips(clips, set(warm_start.provenance.training_splits[Split.TRAIN]))
    return clips
