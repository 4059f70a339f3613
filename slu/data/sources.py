"""Loading and validation of the sentence files and recordings that the `data` setting names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from slu.data import splits
from slu.data.clips import Clip, Split, filter_commands
from slu.data.labels import complete_labels
from slu.data.manifests import ManifestEntry, list_non_commands, list_recordings
from slu.data.recordings import load_recordings
from slu.grammar.lexicon import add_lexicon
from slu.grammar.loading import BUILT_IN_COMMANDS, Grammar, find_sentence_files, read_grammar
from slu.grammar.spoken_forms import add_spoken_forms
from slu.grammar.text import group_similar_names
from slu.runtime.errors import UserError, raise_problems
from slu.runtime.grammar.automaton import Automaton
from slu.runtime.grammar.dynamic import DynamicGrammar
from slu.runtime.hashing import compute_digest


@dataclass(frozen=True)
class DataSources:
    """The user's grammar and recordings, before split assignment and speech synthesis."""

    name: str
    grammar: Grammar | None
    recordings: Sequence[Clip]
    unused_columns: Sequence[str] = ()
    notes: Sequence[str] = ()  # on the rows of a log that were set aside

    @property
    def intents(self) -> list[str]:
        return sorted([*self.recording_only_intents, *(self.grammar.intents if self.grammar else [])])

    @property
    def recording_only_intents(self) -> list[str]:
        """The intents that have recordings but no sentences. Any such intent makes the model a classifier."""
        recorded_intents = {str(clip.intent) for clip in filter_commands(self.recordings)}
        return sorted(recorded_intents.difference(self.grammar.all_intents if self.grammar else []))

    @property
    def fingerprint(self) -> str:
        """A digest of the grammar and of the recordings with their labels, independent of the row order."""
        row_digests = sorted(
            compute_digest(clip.digest, clip.command and str(clip.command), clip.speaker, clip.split)
            for clip in self.recordings
        )
        return compute_digest(self.grammar.fingerprint if self.grammar else [], row_digests)

    def exclude_recordings(self, digests: Collection[str]) -> DataSources:
        """Return a copy that excludes the recordings whose digest is in `digests`."""
        return replace(self, recordings=[clip for clip in self.recordings if clip.digest not in digests])

    def apply_lexicon(self, path: Path | None) -> DataSources:
        """Return a copy whose grammar is ready to be spoken, with the entries of any lexicon at `path`."""
        if self.grammar:
            return replace(self, grammar=add_spoken_forms(add_lexicon(self.grammar, path) if path else self.grammar))
        if path:
            raise UserError(f"lexicon: it applies to sentences, and {self.name} has only recordings")
        return self

    def complete_labels(self, grammar: Automaton | DynamicGrammar, language: str) -> DataSources:
        """Return a copy whose labels include the slots that `grammar` implies.

        Raise `UserError` if an intent needs slots and no recording lists any slots or text.
        """
        clips = complete_labels(self.recordings, grammar, language)
        incomplete_intents = sorted({str(clip.intent) for clip in clips if clip.is_out_of_grammar})
        if not any(clip.text or (clip.command and clip.command.slots) for clip in self.recordings):
            message = "has slots, so list its recordings in a manifest with `slot.NAME` columns or a `text` column"
            raise_problems(self.name, [f"the intent {intent!r} {message}" for intent in incomplete_intents])
        return replace(self, recordings=clips)


def read_sources(paths: Sequence[Path], cache_directory: Path, for_training: bool, language: str = "en") -> DataSources:
    """Read the sentence files and recordings at `paths`, or the built-in commands if `paths` is empty.

    Raise one `UserError` that lists every problem. `for_training` adds the checks that only training needs, and
    `language` applies to sentence files that declare none.
    """
    name = ", ".join(map(str, paths)) or "the built-in commands"
    problems: list[str] = []
    sentence_files: list[Path] = []
    entries: list[ManifestEntry] = []
    notes: list[str] = []
    for path in paths or [BUILT_IN_COMMANDS]:
        if files := find_sentence_files(path):
            sentence_files += files
        else:
            entries += list_recordings(path, problems, notes, include_model_labels=for_training)
    recordings = load_recordings(entries, cache_directory, problems) if entries else []
    unused_columns = sorted({column for entry in entries for column in entry.unused_columns})

    recording_problem_count = len(problems)
    grammar = read_grammar(sentence_files, language, problems) if sentence_files else None
    is_grammar_valid = len(problems) == recording_problem_count

    if len({clip.split is None for clip in filter_commands(recordings)}) > 1:
        problems.append("some recordings have a split and others do not")
    recordings = _exclude_obsolete_labels(recordings, grammar, notes)
    sources = DataSources(name, grammar, splits.check_overlaps(recordings, problems), unused_columns, notes)
    if for_training and is_grammar_valid:
        recording_only_intents = sources.recording_only_intents
        splits.check_intents([clip for clip in sources.recordings if clip.intent in recording_only_intents], problems)
        for names in group_similar_names(sources.intents) if grammar else []:
            problems.append(f"the intents {' and '.join(map(repr, names))} differ only in case or punctuation")
    if not problems and not (grammar.all_intents if grammar else sources.intents):
        problems.append("there are no commands in it")
    raise_problems(name, list(dict.fromkeys(problems)))
    return sources


def _exclude_obsolete_labels(recordings: Sequence[Clip], grammar: Grammar | None, notes: list[str]) -> list[Clip]:
    """A model's label must not bring back an intent that the user has removed, which would also make a classifier."""
    intents = {
        *(grammar.intents if grammar else ()),
        *(clip.intent for clip in recordings if not clip.is_model_labeled),
    }
    clips = [clip for clip in recordings if clip.intent in intents]
    if excluded_count := len(recordings) - len(clips):
        notes.append(f"{excluded_count} model-labeled rows were set aside, since no other data has their intent.")
    return clips


def read_non_commands(path: Path, cache_directory: Path) -> list[Clip]:
    """Return the recordings at `path` as out-of-scope test clips, for measuring false accepts."""
    problems: list[str] = []
    clips = load_recordings(list_non_commands(path, problems), cache_directory, problems)
    if not clips and not problems:
        problems.append("there are no recordings in it")
    raise_problems(path, problems)
    return [replace(clip, split=Split.TEST) for clip in clips]
