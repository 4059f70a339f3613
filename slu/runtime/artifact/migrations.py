"""Reading older formats: each step converts a parsed JSON document to the next format.

Formats 1 and 2 left their constants to the code. The literals here are the values that their thresholds were calibrated
on, so they must never follow a change to the defaults.
"""

from collections.abc import Callable
from typing import Any

Document = dict[str, Any]

SENTENCES_FILE = "sentences.json"
LAST_FORMAT_WITHOUT_CHECKSUMS = 2  # It also had the earlier layout of the sentences file.

FORMAT_2_SILENCE = {
    "below_peak_db": 45.0,
    "margin_frames": 12,
    "min_nonzero_samples": 800,
    "min_peak_to_peak": 1e-4,
    "max_click_frames": 0,
    "click_range_db": 25.0,
}
FORMAT_2_SECOND_OPINION = {"min_probability": 0.2, "max_probability": 0.92}
FORMAT_2_SEARCH = {
    "softmax_temperature": 1.5,
    "probability_floor": 1e-3,
    "blank_merge_probability": 0.98,
    "max_merged_frames": 4,
    "phoneme_boost": 2.6,
    "filler_penalty": 3.0,
    "first_pass": {"beam_size": 32, "beam_threshold": 14.0, "max_prefixes_per_parse": 2},
    "second_pass": {"beam_size": 256, "beam_threshold": 26.0, "max_prefixes_per_parse": 2},
    "poor_fit_loss": 3.0,
    "max_second_pass_loss_fraction": 0.33,
    "max_prefix_loss_fraction": 0.12,
    "nbest_size": 20,
    "nbest_threshold": 10.0,
    "max_completed_prefixes": 4,
    "fallback_loss": 100.0,
}
FORMAT_2_FUSION = {
    "max_rescorer_weight": 0.45,
    "single_word_weight_scale": 0.5,
    "relaxed_arc_penalty": 2.0,
    "token_insertion_bonus": 0.8,
}
FORMAT_2_REJECTION = {
    "alignment_loss_weight": 0.9,
    "insertion_loss_weight": 1.2,
    "word_penalty_weight": 0.65,
    "agreement_weight": 1.2,
    "ending_scale": 1.5,
    "reference_word_length": 4,
    "min_word_length": 2,
    "word_length_exponent": 0.3,
    "bias": -3.25,
    "word_count_weight": -0.08,
    "imputed_penalty_per_loss": 0.5,
    "max_no_speech_loss": 4.0,
    "max_selection_evidence": 12.0,
}
FORMAT_2_ENDPOINTING = {
    "speech_onset_probability": 0.5,
    "speech_offset_probability": 0.3,
    "foreground_range_db": 10.0,
    "onset_range_db": 7.0,
    "peak_window_frames": 94,
    "peak_rank": 3,
    "pause_frames": 8,
    "pause_in_background_frames": 19,
    "max_leading_speech_frames": 47,
    "max_trailing_speech_frames": 19,
    "early_decode_frames": 8,
    "min_speech_frames": 5,
    "pre_roll_frames": 19,
    "endpoint_timeout_frames": 78,
    "extendable_timeout_frames": 34,
    "out_of_grammar_timeout_frames": 47,
    "max_retry_frames": 375,
    "max_lead_in_frames": 47,
    "max_lead_in_confidence_ratio": 0.8,
    "min_syllable_frames": 3,
    "max_word_frames": 14,
}


def migrate_card(document: Document, read_sentences: Callable[[], Document]) -> Document:
    """Return the card `document` in the current format. `read_sentences` returns the model's stored sentences file."""
    if document["format_version"] < 1:
        raise ValueError(f"format_version is {document['format_version']}, not 1 or more")
    if document["format_version"] == 1:
        document = _migrate_card_from_format_1(document)
    if document["format_version"] == 2:
        document = _migrate_card_from_format_2(document, read_sentences)
    return document


def migrate_sentences(document: Document) -> Document:
    """Return the sentences file of format 2 in the current format."""
    spelling = document["spelling"]
    lexicon = {
        "phonemes": document["phonemes"],
        "pronunciations": document["pronunciations"],
        "fallback_sentence": document["example"],
        "rescorer_vocabulary": spelling
        and {"tokens": spelling["tokens"], "cases": spelling["cases"], "word_score_offsets": spelling["allowances"]},
    }
    return {"automaton": document["automaton"], "lexicon": lexicon}


def _migrate_card_from_format_1(document: Document) -> Document:
    serving: Document = document | {"files": ["model.onnx"]}
    del serving["format_version"]
    certificate, provenance = serving.pop("certificate"), dict(serving.pop("provenance"))
    provenance["paths"] = {key: provenance.pop(key) for key in ("data", "noise", "voices")} | {"lexicon": None}
    provenance["training_splits"] = {"unknown": provenance.pop("trained_digests")}
    provenance["calibration_splits"] = {"unknown": provenance.pop("calibrated_digests")}
    provenance |= dict.fromkeys(["trained_speakers", "language", "run_id", "weights"])
    history = {"certificate": certificate | {"conditions": ""}, "provenance": provenance}
    return {"format_version": 2, "serving": serving, "history": history}


def _migrate_card_from_format_2(document: Document, read_sentences: Callable[[], Document]) -> Document:
    file_names, provenance = document["serving"]["files"], document["history"]["provenance"]
    recognizer: Document
    if SENTENCES_FILE in file_names:
        recognizer = {
            "type": "ctc",
            "min_threshold": 0.75,
            "search": FORMAT_2_SEARCH,
            "fusion": FORMAT_2_FUSION | {"rescorer_weight": read_sentences()["decoder_weight"]},
            "rejection": FORMAT_2_REJECTION,
        }
    else:
        recognizer = {
            "type": "classifier",
            "min_threshold": 0.9 if provenance["features"] == "logmel" else 0.85,
            "second_opinion": FORMAT_2_SECOND_OPINION if "second_opinion.onnx" in file_names else None,
        }
    serving = document["serving"] | {
        "recognizer": recognizer,
        "silence": FORMAT_2_SILENCE,
        "endpointing": FORMAT_2_ENDPOINTING,
        "files": dict.fromkeys(file_names),
    }
    history = document["history"] | {"provenance": {"paths": None} | provenance}
    return document | {"format_version": 3, "serving": serving, "history": history}
