"""A model in plain words, for its pages in MLflow and for `slu info`."""

from .card import Card
from .stored import StoredModel

EVERYDAY = "a third clean and the rest at 0 to 20 dB"
SCORE_NAMES = {"softmax": "plain softmax", "temperature": "temperature scaling", "selection": "selection head"}
ARCHITECTURES = {
    "baseline": "CNN without FiLM",
    "film": "FiLM CNN",
    "film_snr": "FiLM CNN that also estimates the SNR",
    "selective": "selective transformer",
}


def summary(model: StoredModel) -> str:
    card = model.card
    kind = "hears whole sentences" if model.sentences else "classifies clips"
    second = " When unsure, it asks the other size of whisper for a second opinion." if model.second_opinion else ""
    return (
        f"A {ARCHITECTURES[card.provenance.architecture]} on {card.provenance.features} features, which {kind} in "
        f"{len(card.intents)} intent(s). Its confidence comes from {SCORE_NAMES[card.calibration.method]}.{second}"
    )


def certificate_note(card: Card) -> str:
    certificate = card.certificate
    served = f"The served threshold is {card.calibration.threshold:.3f}."
    if not certificate.certified:
        return f"{served} {certificate.advice}"
    return (
        f"{served} Certified: with 95% confidence, under {certificate.max_risk:.1%} of answers are wrong for new "
        f"speakers like the {certificate.speakers} in {certificate.clips} validation clips, over this mix as a whole: "
        f"{certificate.conditions or EVERYDAY}. In loud noise alone, more are wrong."
    )
