"""The words with which everyday sentences start most often. Alone, they cannot mark free text as a command."""

# ruff: noqa: RUF001

FUNCTION_WORDS = {
    "da": "jeg du han hun vi de det den der hvad hvem hvor er har kan og men så i på til for med",
    "de": "ich du er sie es wir ihr man ein eine was wer wie wo wann warum ist sind war hat habe kann und aber oder "
    "also dann da wenn in im zu von mit für mein",
    "en": "i you he she it we they this that there my your his her our their what who how where when why which i'm "
    "it's he's she's that's what's you're is are am was were do does did have has had can will would and but or so "
    "then if well all some any in on at to of for with",
    "es": "yo tú él ella eso esto un una qué quién cómo dónde cuándo es está hay y pero o pues si en a de con por "
    "para mi me se lo",
    "fr": "je tu il elle on nous vous ils ce ça c'est j'ai un une que qui quoi quel quelle comment où quand pourquoi "
    "est et mais ou alors si dans en à de du avec pour mon ma",
    "it": "io tu lui lei noi questo un una che chi cosa come dove quando perché è sono ho ha e ma o allora se in a di "
    "con per mi",
    "nl": "ik je jij hij zij ze we wij dat dit er een wat wie hoe waar wanneer waarom is zijn was heb heeft kan en "
    "maar of dus dan als in op van met voor mijn",
    "pl": "ja ty on ona my to co kto jak gdzie kiedy czy jest są i a ale w na z do",
    "pt": "eu tu você ele ela nós isso o a os as um uma que quem como onde quando é está tem e mas ou então se em de "
    "com por para meu",
    "ru": "я ты он она мы вы они это что кто как где когда почему и а но ну если в на с у",
    "sv": "jag du han hon vi de det den vad vem hur var är har kan och men så i på till för med",
}
