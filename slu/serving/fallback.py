"""`--fallback transcript`: deciding whether an abstention's free transcript may be returned.

Home Assistant matches the returned text again. A transcript of a command on which the model abstained would therefore
bypass the abstention, so only speech that is clearly outside the grammar qualifies.
"""

from difflib import SequenceMatcher

from ..runtime.context import Context
from ..runtime.decoding.parse_state import ParseState
from ..runtime.decoding.spelling import fold_text
from ..runtime.prediction import Prediction
from ..runtime.result import RecognitionResult, RejectionReason

# A transcript may contain the nearest command if it has this fraction of its letters, in runs of this length.
MIN_COMMAND_COVERAGE, MIN_MATCH_LENGTH = 0.6, 2


def is_out_of_grammar(result: RecognitionResult, prediction: Prediction, context: Context) -> bool:
    """Return whether `prediction` abstains because `result.transcript` is neither a command nor a misheard one."""
    if prediction.reason != "low_confidence" or not result.transcript or not result.parse_states:
        return False
    if result.parse_states.if_rejected is not ParseState.OUT_OF_GRAMMAR:  # A sentence, or its start, fits the audio.
        return False
    if _compute_coverage(result.text or "", result.transcript) < MIN_COMMAND_COVERAGE:
        return True
    intent = result.commands[0].intent
    is_restricted = not context.is_active(intent) or intent in context.thresholds
    return result.is_contradicted and result.rejection_reason is RejectionReason.OUT_OF_GRAMMAR and not is_restricted


def _compute_coverage(command_text: str, transcript: str) -> float:
    command_letters = fold_text(command_text)
    matches = SequenceMatcher(None, command_letters, fold_text(transcript), autojunk=False).get_matching_blocks()
    return sum(match.size for match in matches if match.size >= MIN_MATCH_LENGTH) / max(len(command_letters), 1)
