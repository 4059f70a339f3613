"""Descriptions of a model, for its pages in MLflow and for `slu info`."""

from .card import ModelCard

MIXED_SNR_DESCRIPTION = "a third clean and the rest at 0 to 20 dB"
SCORE_NAMES = {"softmax": "plain softmax", "temperature": "temperature scaling", "selection": "selection head"}
ARCHITECTURE_NAMES = {
    "baseline": "CNN without FiLM",
    "film": "FiLM CNN",
    "film_snr": "FiLM CNN that also estimates the SNR",
    "selective": "selective transformer",
    "pretrained": "pretrained transducer",
}


def describe_model(card: ModelCard) -> str:
    return (
        f"A {ARCHITECTURE_NAMES[card.provenance.architecture]} on {card.provenance.features} features, which "
        f"{card.recognizer.describe(len(card.intents))}. "
        f"Its confidence comes from {SCORE_NAMES[card.calibration.method]}."
    )


def describe_certificate(card: ModelCard) -> str:
    certificate = card.certificate
    threshold = f"The served threshold is {card.calibration.threshold:.3f}."
    if not certificate.certified:
        return f"{threshold} {certificate.advice}"
    return (
        f"{threshold} Certified: with 95% confidence, under {certificate.max_risk:.1%} of answers are wrong for new "
        f"speakers like the {certificate.speakers} in {certificate.clips} validation clips, over this mix as a whole: "
        f"{certificate.conditions or MIXED_SNR_DESCRIPTION}. In loud noise alone, more are wrong."
    )
