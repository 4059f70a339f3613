"""A stored model: a card and the files that it lists. All that differs between models is in these, not in code."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from ..decoding.transducer import TRANSDUCER_FILES
from ..errors import DamagedModelError, UserError
from ..grammar.automaton import Automaton
from ..grammar.dynamic import DynamicGrammar
from ..schema import parse_value
from .card import CARD_FILE, FORMAT_VERSION, ModelCard
from .migrations import LAST_FORMAT_WITHOUT_CHECKSUMS, SENTENCES_FILE, migrate_card, migrate_sentences

ARTIFACT_DIRECTORY = "artifacts"  # in an MLflow model's directory
GRAPH_FILE, SECOND_OPINION_FILE = "model.onnx", "second_opinion.onnx"
RESCORER_FILE, SELECTOR_FILE = "decoder.onnx", "selector.onnx"

Entry = TypeVar("Entry", bytes, Path)
FileReader = Callable[[str], bytes]  # from a file's name


@dataclass(frozen=True)
class StoredModel:
    """`files` has every file but the card, by name: its content, or its path if it is one of the transducer's."""

    card: ModelCard
    files: Mapping[str, bytes | Path] = field(repr=False)

    @classmethod
    def read(cls, directory: Path | str) -> "StoredModel":
        """Read and validate the MLflow model in `directory`, of any format up to the current one."""
        artifacts = Path(directory, ARTIFACT_DIRECTORY).absolute()
        try:
            card, checksums, format_version = _read_card_file(lambda name: (artifacts / name).read_bytes())
            paths = {name: artifacts / name for name in checksums}
            files: dict[str, bytes | Path] = {
                name: path if name in TRANSDUCER_FILES else path.read_bytes() for name, path in paths.items()
            }
            for name, checksum in checksums.items():
                if checksum is not None and compute_checksum(files[name]) != checksum:
                    raise DamagedModelError(name, f"its SHA-256 differs from the one in {CARD_FILE}")
        except OSError as error:
            raise UserError(f"{directory} is not an slu model: {error.strerror}: {error.filename}") from error
        model = cls(card, files)
        if format_version <= LAST_FORMAT_WITHOUT_CHECKSUMS and SENTENCES_FILE in files:
            with _report_damage(SENTENCES_FILE):
                return cls(card, files | {SENTENCES_FILE: _encode_json(migrate_sentences(model.sentences))})
        return model

    def to_files(self) -> dict[str, bytes | Path]:
        """Return every file to store, the card included."""
        checksums = {name: compute_checksum(file) for name, file in self.files.items()}
        return {CARD_FILE: self.card.to_json(checksums), **self.files}

    def get_file(self, name: str) -> bytes:
        return self._get_entry(name, bytes)

    def get_path(self, name: str) -> Path:
        return self._get_entry(name, Path)

    def _get_entry(self, name: str, entry_type: type[Entry]) -> Entry:
        if not isinstance(entry := self.files.get(name), entry_type):
            raise DamagedModelError(CARD_FILE, f"its recognizer needs {name}, which is not among its files")
        return entry

    @cached_property
    def sentences(self) -> dict[str, Any]:
        """The sentences file: the automaton, and a section for each recognizer that needs one."""
        return dict(json.loads(self.get_file(SENTENCES_FILE)))

    @cached_property
    def automaton(self) -> Automaton | None:
        """The model's grammar, or None if it has none."""
        if SENTENCES_FILE not in self.files:
            return None
        with _report_damage(SENTENCES_FILE):
            return Automaton.from_dict(self.sentences["automaton"])

    def get_automaton(self) -> Automaton:
        """Return the grammar for a recognizer that cannot work without one."""
        self.get_file(SENTENCES_FILE)
        assert self.automaton is not None
        return self.automaton

    @cached_property
    def grammar(self) -> DynamicGrammar | None:
        """The grammar with its wildcards and replaceable lists, or None if the model has no transducer."""
        if self.files.keys().isdisjoint(TRANSDUCER_FILES):
            return None
        automaton = self.get_automaton()
        with _report_damage(SENTENCES_FILE):
            return DynamicGrammar.from_dict(self.sentences["grammar"], automaton)

    def get_grammar(self) -> DynamicGrammar:
        """Return `grammar` for a recognizer that has a transducer."""
        if self.grammar is None:
            raise DamagedModelError(CARD_FILE, "its recognizer needs the transducer, which is not among its files")
        return self.grammar

    def replace_grammar(self, grammar: DynamicGrammar) -> "StoredModel":
        return self.replace_sentences(automaton=grammar.automaton.to_dict(), grammar=grammar.to_dict())

    def replace_sentences(self, **sections: Any) -> "StoredModel":
        """Return a copy whose sentences file has `sections` too."""
        return replace(self, files={**self.files, SENTENCES_FILE: _encode_json(self.sentences | sections)})

    def replace_card(self, **changes: Any) -> "StoredModel":
        return replace(self, card=replace(self.card, **changes))

    def replace_provenance(self, **changes: Any) -> "StoredModel":
        return self.replace_card(provenance=replace(self.card.provenance, **changes))


def read_card(read_file: FileReader) -> ModelCard:
    """Read and validate a model's card without its graphs."""
    return _read_card_file(read_file)[0]


def encode_sentences(automaton: Automaton, **sections: Any) -> dict[str, bytes]:
    """Return the sentences file, by its name."""
    return {SENTENCES_FILE: _encode_json({"automaton": automaton.to_dict(), **sections})}


def _read_card_file(read_file: FileReader) -> tuple[ModelCard, dict[str, str | None], int]:
    """Return the card, the checksums by file name, and the stored format version. Older formats have no checksums."""
    with _report_damage(CARD_FILE):
        document = json.loads(read_file(CARD_FILE))
        format_version = parse_value(int, document["format_version"], "format_version")
        if format_version > FORMAT_VERSION:
            raise UserError(
                f"this model has format version {format_version}, and this release of slu reads up to "
                f"{FORMAT_VERSION}. Upgrade slu, or load the model with mlflow.pyfunc."
            )

        def read_sentences() -> Any:
            with _report_damage(SENTENCES_FILE):
                return json.loads(read_file(SENTENCES_FILE))

        document = migrate_card(document, read_sentences)
        checksum_types = dict[str, str] if format_version > LAST_FORMAT_WITHOUT_CHECKSUMS else dict[str, str | None]
        checksums = parse_value(checksum_types, document["serving"]["files"], "card.files")
        for name in checksums:
            if Path(name).name != name:
                raise ValueError(f"card.files has the path {name!r}, not a file name")
        return ModelCard.from_document(document), checksums, format_version


@contextmanager
def _report_damage(file_name: str) -> Iterator[None]:
    """Turn the errors of parsing a malformed JSON file into `DamagedModelError`."""
    try:
        yield
    except UserError:
        raise
    except KeyError as error:
        raise DamagedModelError(file_name, f"the key {error} is missing") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedModelError(file_name, str(error)) from error


def compute_checksum(file: bytes | Path) -> str:
    """Return the SHA-256 of a file's content. A file on disk is read again only if it has changed."""
    if isinstance(file, bytes):
        return hashlib.sha256(file).hexdigest()
    stat = file.stat()
    return _hash_file(file, stat.st_ino, stat.st_size, stat.st_mtime_ns)


@lru_cache
def _hash_file(path: Path, *version: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _encode_json(document: object) -> bytes:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()
