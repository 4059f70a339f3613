"""Each language's words that matter when a transcript is compared with a sentence."""

# ruff: noqa: RUF001

PERCENT_WORDS = {
    "bg": "процента, процент",
    "cs": "procent, procenta, procento",
    "da": "procent",
    "de": "prozent",
    "el": "τοις εκατό",
    "en": "percent, per cent",
    "es": "por ciento, porciento",
    "et": "protsenti, protsent",
    "fi": "prosenttia, prosenttiin, prosentti",
    "fr": "pourcent, pourcents, pour cent, pour cents",
    "hr": "posto",
    "hu": "százalék",
    "it": "percento, per cento",
    "lt": "procentų, procentai, procentas",
    "lv": "procenti, procentiem, procents",
    "mt": "fil mija",
    "nl": "procent",
    "pl": "procent",
    "pt": "por cento, porcento",
    "ro": "la sută",
    "ru": "процентов, процента, процент",
    "sk": "percent, percentá, percento",
    "sl": "odstotkov, odstotek",
    "sv": "procent",
    "uk": "відсотків, відсотки, відсоток",
}
OTHER_EQUIVALENTS = {
    "de": ["grad, °", "und, &", "plus, +", "euro, €"],
    "en": [
        "degrees, °",
        "and, &",
        "plus, +",
        "okay, ok",
        "ounce, oz",
        "ounces, oz",
        "euros, €",
        "mister, mr",
        "i'd, i would",
        "what's, what is",
    ],
    "es": ["grados, °", "euros, €"],
    "fr": ["degrés, °", "et, &", "euros, €", "heures, heure, h"],
    "it": ["gradi, °", "euro, €"],
    "nl": ["graden, °", "en, &", "euro, €"],
}
# Negations, and the words that retract what was just said.
NEGATION_WORDS = {
    "bg": "не недей недейте никога няма",
    "cs": "ne nikdy není nechci nedělej žádný žádná žádné",
    "da": "ikke nej aldrig ingen intet",
    "de": "nicht nichts nie niemals nein nee kein keine keinen keinem keiner",
    "el": "δεν μη μην όχι ποτέ άκυρο",
    "en": "not don't no nope never nevermind didn't doesn't won't wouldn't shouldn't can't cannot isn't aren't",
    "es": "no nunca jamás tampoco olvídalo",
    "et": "ei ära ärge mitte pole",
    "fi": "ei en älä älkää eikun eiku",
    "fr": "ne pas non jamais aucun aucune",
    "hr": "ne nemoj nemojte nikad nikada nije",
    "hu": "ne nem soha sose sosem mégse mégsem",
    "it": "non no mai niente",
    "lt": "ne niekada nereikia nėra",
    "lv": "nē ne nekad nevajag nav",
    "mt": "le ma mhux qatt",
    "nl": "niet niets nee nooit geen",
    "pl": "nie nigdy nieważne",
    "pt": "não nunca jamais esquece",
    "ro": "nu niciodată nici",
    "ru": "не нет никогда нельзя",
    "sk": "nie nikdy nechcem nerob žiadny žiadna žiadne",
    "sl": "ne ni nikoli nikar",
    "sv": "inte nej aldrig ingen inget inga",
    "uk": "не ні ніколи немає",
}
OPPOSITE_WORDS = {
    "bg": "да включи изключи пусни спри отвори затвори увеличи намали заключи отключи",
    "cs": "ano zapni vypni zapnout vypnout rozsviť zhasni otevři zavři zvyš sniž zamkni odemkni",
    "da": "ja tænd sluk åbn åben luk op ned start stop",
    "de": "ja an aus ein auf zu hoch runter start stopp öffne schließe lauter leiser",
    "el": "ναι άναψε σβήσε άνοιξε κλείσε αύξησε μείωσε ενεργοποίησε απενεργοποίησε κλείδωσε ξεκλείδωσε",
    "en": "yes on off up down start stop open close lock unlock increase decrease enable disable",
    "es": "sí enciende apaga abre cierra sube baja activa desactiva",
    "et": "jah sisse välja ava sulge lahti kinni üles alla suurenda vähenda",
    "fi": "kyllä päälle pois sytytä sammuta avaa sulje auki kiinni ylös alas",
    "fr": "oui allume éteins ouvre ferme monte baisse active désactive verrouille déverrouille",
    "hr": "da uključi isključi upali ugasi otvori zatvori povećaj smanji zaključaj otključaj",
    "hu": "igen be ki fel le nyisd zárd csukd növeld csökkentsd",
    "it": "sì accendi spegni apri chiudi alza abbassa attiva disattiva",
    "lt": "taip įjunk išjunk atidaryk uždaryk padidink sumažink užrakink atrakink",
    "lv": "jā ieslēdz izslēdz atver aizver palielini samazini aizslēdz atslēdz",
    "mt": "iva ixgħel itfi iftaħ agħlaq żid naqqas",
    "nl": "ja aan uit open dicht sluit start stop omhoog omlaag",
    "pl": "tak włącz wyłącz otwórz zamknij zwiększ zmniejsz",
    "pt": "sim liga desliga ligue desligue abre fecha abra feche",
    "ro": "da pornește oprește aprinde stinge deschide închide mărește scade încuie descuie",
    "ru": "да включи выключи открой закрой",
    "sk": "áno zapni vypni zapnúť vypnúť rozsvieť zhasni otvor zatvor zavri zvýš zníž zamkni odomkni",
    "sl": "ja vklopi izklopi prižgi ugasni odpri zapri povečaj zmanjšaj zakleni odkleni",
    "sv": "ja på av tänd släck öppna stäng",
    "uk": "так увімкни ввімкни вимкни включи виключи відкрий закрий збільш зменш",
}
# What the transducer writes for a breath, a chime or a hesitation.
INTERJECTIONS = "ah ahm eh euh hm hmm mhm mm uh yeah".split()
EXTRA_NUMBER_WORDS = {
    ("en", "0"): ["oh", "o"],
    ("lt", "1"): ["vieną"],
    ("ro", "1"): ["un", "o"],
    ("sl", "1"): ["en", "eno"],
    ("sl", "2"): ["dve"],
    ("uk", "1"): ["одну"],
}
# The unit of time in the singular and the plural, where the singular is also the ordinal of 2.
SECOND_WORDS = {
    "en": ("second", "seconds"),
    "es": ("segundo", "segundos"),
    "it": ("secondo", "secondi"),
    "pt": ("segundo", "segundos"),
}
ENGLISH_LETTER_NAMES = dict(
    zip(
        "abcdefghijklmnopqrstuvwxyz",
        "ay bee see dee ee ef gee aitch eye jay kay el em en o pee cue ar es tee you vee doubleyou ex why zee".split(),
        strict=True,
    )
)
