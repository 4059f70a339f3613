"""The notes that the reports of both training pipelines share."""

from slu.evaluation.ensembles import ModelSelection
from slu.reporting.check import list_grammar_notes
from slu.reporting.warnings import SAMPLED_TRIALS_NOTE, list_data_notes
from slu.runtime.artifact.card import ModelCard
from slu.runtime.artifact.summary import describe_certificate
from slu.runtime.formatting import format_list
from slu.training.context import TrainingContext
from slu.training.task import CompactCause, RecognizerFacts

COMPACT_CAUSES: dict[CompactCause, str] = {
    "features": "an ensemble needs whisper features",
    "language": "the transducer does not support its language",
    "base": "its base is compact; second_opinion=true adds the transducer",
}


def list_training_notes(
    context: TrainingContext, facts: RecognizerFacts, selection: ModelSelection, card: ModelCard
) -> list[str]:
    """Return the notes on the recognizer, on the test data and on the certificate in the registered `card`."""
    data_notes = [
        *list_grammar_notes(context.corpus.sources.grammar),
        *list_data_notes(context.corpus, context.noise, card),
    ]
    return [*_list_ensemble_notes(selection), *_list_recognizer_notes(facts), *data_notes, describe_certificate(card)]


def _list_ensemble_notes(selection: ModelSelection) -> list[str]:
    notes = []
    if ensemble_names := [served for name, served in selection.served_names.items() if served != name]:
        notes.append(
            f"Registered with the pretrained transducer (650 MB): {format_list(ensemble_names)}. Comparisons are of "
            f"the trained networks alone. {SAMPLED_TRIALS_NOTE} For a compact model, pass second_opinion=false."
        )
    if selection.unserved_ensembles:
        notes.append(
            f"Registered without the pretrained transducer: {format_list(selection.unserved_ensembles)}. On your "
            "recordings in the tuning slice, the ensemble gave measurably fewer correct answers and no fewer wrong "
            "ones. To register it anyway, pass second_opinion=true."
        )
    return notes


def _list_recognizer_notes(facts: RecognizerFacts) -> list[str]:
    notes = []
    if facts.intents_without_sentences:
        notes.append(
            f"These intents have recordings and no sentences: {format_list(facts.intents_without_sentences)}. So the "
            'model is a classifier: it gives no slots or text, and may act on "don\'t". Give them sentences to change '
            "that."
        )
    if facts.has_unused_slots:
        notes.append("The slot columns were not used: a model from recordings alone is a classifier. Add sentences.")
    if facts.is_rescorer_dropped:
        notes.append("Whisper's decoder did not help on the tuning slice, so the model goes without it.")
    if facts.second_opinion_features:
        notes.append(
            f"When it is unsure, the model also asks a network on {facts.second_opinion_features} features, which "
            "takes longer. The variants share that network. To compare them alone, pass second_opinion=false."
        )
    if facts.is_second_opinion_ignored:
        notes.append("second_opinion was not used: a selective classifier cannot have one.")
    if facts.compact_cause:
        notes.append(
            f"The model is compact, without the pretrained transducer, since {COMPACT_CAUSES[facts.compact_cause]}."
        )
    return notes
