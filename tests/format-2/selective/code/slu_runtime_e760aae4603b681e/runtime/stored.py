"""A model's files. All that differs between models is in them, and none of it in code."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .automaton import Automaton
from .card import Card
from .errors import UserError
from .verifier import Spelling

GRAPH_FILE, CARD_FILE, SENTENCES_FILE = "model.onnx", "card.json", "sentences.json"
DECODER_FILE, SELECTOR_FILE, SECOND_OPINION_FILE = "decoder.onnx", "selector.onnx", "second_opinion.onnx"


@dataclass(frozen=True)
class Sentences:
    """What a model needs to hear whole sentences.

    `pronunciations` index `phonemes`, as the graph's outputs do. `example` is any one command's words. `decoder`
    and its `spelling` are None without a verifier, and `selector` without a selection head.
    """

    automaton: Automaton
    phonemes: Sequence[str]
    pronunciations: Mapping[str, Sequence[int]]
    example: Sequence[str]
    decoder_weight: float = 0.0
    spelling: Spelling | None = None
    decoder: bytes | None = None
    selector: bytes | None = None

    def files(self) -> dict[str, bytes]:
        graphs = {
            name: graph for name, graph in ((DECODER_FILE, self.decoder), (SELECTOR_FILE, self.selector)) if graph
        }
        fields = {name: getattr(self, name) for name in ("phonemes", "pronunciations", "example", "decoder_weight")}
        fields |= {"automaton": self.automaton.to_fields(), "spelling": self.spelling and asdict(self.spelling)}
        return {SENTENCES_FILE: json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode(), **graphs}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Sentences":
        fields = json.loads(files[SENTENCES_FILE])
        fields["automaton"] = Automaton.from_fields(fields["automaton"])
        fields["spelling"] = fields["spelling"] and Spelling(**fields["spelling"])
        return cls(**fields, decoder=files.get(DECODER_FILE), selector=files.get(SELECTOR_FILE))


@dataclass(frozen=True)
class StoredModel:
    """Without `sentences`, it is a classifier, which may have the graph of a `second_opinion`."""

    graph: bytes
    card: Card
    sentences: Sentences | None = None
    second_opinion: bytes | None = None

    def files(self) -> dict[str, bytes]:
        files = {GRAPH_FILE: self.graph, **(self.sentences.files() if self.sentences else {})}
        if self.second_opinion is not None:
            files[SECOND_OPINION_FILE] = self.second_opinion
        return {CARD_FILE: self.card.to_json(list(files)), **files}

    @classmethod
    def read(cls, folder: Path) -> "StoredModel":
        """From an MLflow model's folder, which keeps the files under artifacts/."""
        artifacts, reading = Path(folder, "artifacts"), CARD_FILE
        try:
            card, names = Card.from_json((artifacts / CARD_FILE).read_bytes())
            files, reading = {name: (artifacts / Path(name).name).read_bytes() for name in names}, SENTENCES_FILE
            sentences = Sentences.from_files(files) if SENTENCES_FILE in files else None
            return cls(files[GRAPH_FILE], card, sentences, files.get(SECOND_OPINION_FILE))
        except OSError as error:
            raise UserError(f"{folder} is not an slu model: {error.strerror}: {error.filename}") from error
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError) as error:
            raise UserError(f"the {reading} in {folder} is damaged; copy the model again") from error
