"""From trained networks to stored, calibrated and tested models."""

from collections.abc import Mapping, Sequence
from typing import Any

from slu.data.clips import Split
from slu.data.splits import group_digests_by_split
from slu.evaluation.assessment import EvaluationResult, evaluate_served_models
from slu.evaluation.ensembles import ModelSelection, select_models
from slu.models.export import export_network
from slu.models.transducer import add_transducer, build_ensemble
from slu.runtime.artifact.card import Certificate, InputPaths, ModelCard, Provenance
from slu.runtime.artifact.files import GRAPH_FILE, StoredModel
from slu.runtime.confidence import Calibration
from slu.training.context import TrainingContext
from slu.training.task import RecognizerParts, TrainableNetwork
from slu.training.warm_start import BASELINE_SUFFIX


def build_model(
    context: TrainingContext,
    network: TrainableNetwork,
    parts: RecognizerParts,
    architecture: str = "baseline",
    output_names: Sequence[str] | None = None,
) -> StoredModel:
    """Export `network` as an uncalibrated model, with `output_names` in place of its served outputs if given.

    `architecture` is only recorded in the provenance, so a model that is not stored can leave it out.
    """
    front_end = context.loader.front_end
    graph = export_network(front_end.model, network, front_end.channels, output_names or network.served_outputs)
    card = ModelCard(
        intents=context.corpus.sources.intents,
        environments=context.loader.augmenter.environments,
        recognizer=parts.config,
        calibration=Calibration("softmax"),
        certificate=Certificate(False, context.settings.max_risk),
        provenance=_build_provenance(context, architecture),
    )
    return StoredModel(card, {GRAPH_FILE: graph, **parts.files})


def evaluate_networks(
    context: TrainingContext, networks: Mapping[str, TrainableNetwork], parts: RecognizerParts
) -> dict[str, EvaluationResult]:
    """Export `networks`, which are by architecture, then calibrate and test the exported models."""
    models = {name: build_model(context, network, parts, name) for name, network in networks.items()}
    return _evaluate_models(context, models)


def select_served_models(
    context: TrainingContext, results: Mapping[str, EvaluationResult], names: Sequence[str]
) -> ModelSelection:
    """Choose the model to register for each of the networks `names` in `results`, first testing any ensembles."""
    if not (grammar := context.ensemble_grammar):
        return ModelSelection(results, {name: name for name in names})
    networks = {name: results[name].model for name in names}
    ensembles = {
        name: build_ensemble(add_transducer(network, grammar, context.settings.cache_dir), network.card)
        for name, network in networks.items()
    }
    allows_fallback = context.settings.second_opinion is None
    return select_models(results, _evaluate_models(context, ensembles), allows_fallback)


def _evaluate_models(context: TrainingContext, models: Mapping[str, StoredModel]) -> dict[str, EvaluationResult]:
    settings = context.settings
    return evaluate_served_models(models, context.corpus, context.noise, settings.max_risk, settings.cache_dir)


def _build_provenance(context: TrainingContext, architecture: Any) -> Provenance:
    settings, corpus = context.settings, context.corpus
    training_splits, speakers = group_digests_by_split(corpus.get_recordings()), corpus.get_fitted_speakers()
    if context.warm_start:
        base = context.warm_start.provenance
        training_splits[Split.TRAIN] = sorted({*training_splits[Split.TRAIN], *base.training_splits[Split.TRAIN]})
        speakers.update(base.trained_speakers or ())
    noise_path = str(settings.noise) if settings.noise else None
    lexicon_path = str(settings.lexicon) if settings.lexicon else None
    return Provenance(
        name=settings.name + BASELINE_SUFFIX if architecture == "baseline" else settings.name,
        architecture=architecture,
        features=settings.features,
        max_clips=settings.max_clips,
        data_fingerprint=corpus.sources.fingerprint,
        training_splits=training_splits,
        trained_speakers=sorted(speakers),
        language=context.language,
        paths=InputPaths(list(map(str, settings.data)), noise_path, context.voices, lexicon_path),
        weights=context.checkpoint_uri,
    )
