"""The default voices of each language. The last voice is held out for the test split."""

from slu.grammar.pronunciation import get_espeak_language
from slu.runtime.grammar.normalization import get_base_language

ESPEAK = "espeak"
PIPER_VOICES = {
    "en": ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"),
    "de": ("de_DE-thorsten-medium", "de_DE-ramona-low", "de_DE-karlsson-low", "de_DE-kerstin-low"),
    "es": ("es_ES-davefx-medium", "es_ES-sharvard-medium", "es_MX-ald-medium"),
    "fr": ("fr_FR-siwis-medium", "fr_FR-tom-medium", "fr_FR-upmc-medium", "fr_FR-gilles-low"),
    "it": ("it_IT-paola-medium", "it_IT-riccardo-x_low"),
    "nl": ("nl_NL-pim-medium", "nl_NL-mls-medium", "nl_BE-nathalie-medium"),
    "pl": ("pl_PL-gosia-medium", "pl_PL-darkman-medium"),
    "pt": ("pt_BR-faber-medium", "pt_BR-cadu-medium", "pt_BR-jeff-medium"),
    "ru": ("ru_RU-irina-medium", "ru_RU-denis-medium", "ru_RU-dmitri-medium"),
    "sv": ("sv_SE-nst-medium", "sv_SE-lisa-medium"),
}


def get_default_voices(language: str) -> tuple[str, ...]:
    if get_espeak_language(language) == "pt":  # European Portuguese, whose phonemes the Brazilian voices do not speak
        return (ESPEAK,)
    return PIPER_VOICES.get(get_base_language(language), (ESPEAK,))
