"""Loading a validated grammar from sentence files of either layout."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hassil import TextChunk

from slu.grammar.affixes import join_affixes
from slu.grammar.ambiguity import describe_overlaps, find_ambiguities
from slu.grammar.built_in import BUILT_IN_LOCATION
from slu.grammar.compiler import Compiler
from slu.grammar.flat_layout import read_flat_layout
from slu.grammar.home_assistant import HomeAssistantReader, Sentences, has_home_assistant_layout
from slu.grammar.optional_words import select_optional_words
from slu.grammar.templates import Pattern, Template, get_rule_texts
from slu.grammar.vocabulary import Vocabulary
from slu.grammar.yaml_document import read_document
from slu.runtime.audio.files import find_audio_files, list_visible_entries
from slu.runtime.formatting import format_list
from slu.runtime.grammar.automaton import Automaton, Parse
from slu.runtime.grammar.command import OUT_OF_SCOPE, Command
from slu.runtime.grammar.dynamic import DynamicGrammar
from slu.runtime.grammar.linking import Linker, Skeleton
from slu.runtime.grammar.lists import ExpandedList
from slu.runtime.grammar.parsing import parse_text
from slu.runtime.grammar.relaxation import OptionalWords, add_relaxed_arcs
from slu.runtime.hashing import compute_digest
from slu.settings import HOME_ASSISTANT_DATA

RESOURCE_DIRECTORY = Path(__file__).parent / "resources"
BUILT_IN_COMMANDS = RESOURCE_DIRECTORY / "commands.yaml"
YAML_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Grammar:
    """Compiled templates.

    `automaton` is closed: it has no sentence with a wildcard or an empty list, which only `dynamic` can match. It
    includes the relaxed arcs for `optional_words`.
    """

    language: str
    automaton: Automaton
    spellings: Mapping[str, str]  # the written form of each lowercase word of `automaton`, such as `TV`
    optional_words: OptionalWords
    end_locations: Mapping[int, str]  # the file and line of each final state's template, unless it is built in
    dynamic: DynamicGrammar
    all_spellings: Mapping[str, str]  # `spellings`, and those of the templates that `automaton` lacks
    notices: Sequence[str] = ()  # what is valid, and may surprise the author
    lexicon: Mapping[str, Sequence[str]] = field(default_factory=dict)  # from written forms to spoken ones

    @property
    def strict(self) -> Automaton:
        return self.automaton.strict

    @property
    def intents(self) -> list[str]:
        """The intents of `automaton`, which a model without a transducer can recognize."""
        return list_intents(self.automaton)

    @property
    def all_intents(self) -> list[str]:
        """`intents`, and those whose every sentence has a wildcard or an empty list."""
        return list_intents(self.dynamic.skeleton.automaton)

    @cached_property
    def fingerprint(self) -> str:
        lists = [vars(slot_list) for slot_list in self.dynamic.lists.values()]
        content = self.automaton.to_dict(), self.dynamic.skeleton.to_dict(), lists
        return compute_digest(json.dumps(content).encode(), self.language)

    def parse(self, text: str) -> list[Parse]:
        """Return the parses of `text`. Templates with a wildcard are tried only if no other matches."""
        return parse_text(text, self.language, self.automaton, self.dynamic)

    def to_written_form(self, words: Sequence[str]) -> str:
        return " ".join(self.spellings.get(word, word) for word in words)

    def describe_skipped_templates(self) -> str | None:
        """Return a notice that names the templates with a wildcard, which a compact model skips, or None."""
        skeleton, lists = self.dynamic.skeleton, self.dynamic.lists
        calls = {index for index, call in skeleton.calls.items() if lists[call.list_key].is_wildcard}
        states: set[int] = set()
        for state, state_arcs in enumerate(skeleton.automaton.arcs):
            states.update(arc.target for arc in state_arcs if state in states or arc.list_root in calls)
        names = [
            f"{command.intent} at {self.end_locations[state]}" if state in self.end_locations else command.intent
            for state, command in skeleton.automaton.ends.items()
            if state in states
        ]
        if not names:
            return None
        listed_names = format_list(list(dict.fromkeys(names)))
        return f"Wildcards need the transducer, so a compact model skips the sentences with one: {listed_names}"


def list_intents(automaton: Automaton) -> list[str]:
    return sorted({command.intent for command in automaton.ends.values()} - {OUT_OF_SCOPE})


def find_sentence_files(path: Path) -> list[Path]:
    """Return `path` if it is a YAML file or `HOME_ASSISTANT_DATA`.

    If it is a directory without recordings, return the YAML files under it.
    """
    if path == HOME_ASSISTANT_DATA:
        return [path]
    if not path.is_dir():
        return [path] if path.suffix.lower() in YAML_SUFFIXES else []
    if (path / "manifest.csv").exists() or next(find_audio_files(path), None):
        return []
    return [file for entry in list_visible_entries(path) for file in find_sentence_files(entry)]


def read_grammar(files: Sequence[Path], language: str, errors: list[str]) -> Grammar:
    """Compile `files`, in `language` unless they declare their own. One may be `HOME_ASSISTANT_DATA`.

    Every error is appended to `errors` with its file and line. If there is any, the returned grammar is empty.
    """
    new_errors: list[str] = []
    notices: list[str] = []
    sentences = _read_sentences(files, language, new_errors, notices)
    grammar = _compile_sentences(sentences, new_errors, notices)
    if grammar.automaton.priorities:
        notices += describe_overlaps(grammar.strict, grammar.end_locations)
    else:
        new_errors += find_ambiguities(grammar.strict, grammar.end_locations)
    errors += dict.fromkeys(new_errors)
    if new_errors:
        return build_grammar({}, sentences.language)
    notices = [notice for notice in dict.fromkeys(notices) if not notice.startswith(BUILT_IN_LOCATION)]
    return replace(grammar, notices=notices + _describe_empty_lists(grammar.dynamic))


def build_grammar(texts_by_intent: Mapping[str, Sequence[str]], language: str) -> Grammar:
    """Compile plain sentences, without template syntax and without validation."""
    templates = [
        Template(Pattern(TextChunk(text), location=""), Command(intent))
        for intent, texts in texts_by_intent.items()
        for text in texts
    ]
    return _compile_sentences(Sentences(language, templates), [], [])


def _read_sentences(files: Sequence[Path], language: str, errors: list[str], notices: list[str]) -> Sentences:
    includes_built_ins = HOME_ASSISTANT_DATA in files
    files = [file for file in files if file != HOME_ASSISTANT_DATA]
    file_names = [file.name for file in files]
    roots = [
        read_document(file, file.name if file_names.count(file.name) == 1 else str(file), errors) for file in files
    ]
    if includes_built_ins or any(map(has_home_assistant_layout, roots)):
        return HomeAssistantReader(errors, notices).read_sentences(roots, language, includes_built_ins)
    templates = read_flat_layout(roots[0])
    errors += [f"{file} is a second phrases file; join them into one" for file in files[1:]]
    return Sentences(language, templates)


def _compile_sentences(sentences: Sentences, errors: list[str], notices: list[str]) -> Grammar:
    compiler = Compiler(sentences.language, errors, notices)
    compiler.add_templates(sentences.templates)
    skeleton, table, vocabulary = compiler.get_skeleton(), compiler.table, compiler.vocabulary
    all_optional_words = select_optional_words(vocabulary, sentences.skip_words)
    automaton, optional_words = link_automaton(skeleton, table.lists, vocabulary, all_optional_words)
    rules = get_rule_texts(sentences.rules)
    dynamic = DynamicGrammar(
        automaton, sentences.language, frozenset(table.list_names), skeleton, table.lists, rules, all_optional_words
    )
    spellings = vocabulary.select_spellings(automaton)
    return Grammar(
        sentences.language, automaton, spellings, optional_words, compiler.end_locations, dynamic, vocabulary.spellings
    )


def link_automaton(
    skeleton: Skeleton, lists: Mapping[str, ExpandedList], vocabulary: Vocabulary, optional_words: OptionalWords
) -> tuple[Automaton, OptionalWords]:
    """Return the closed automaton with its affixes joined, and those of `optional_words` that it has arcs for."""
    builder = Linker(skeleton, lists).link_closed_paths()
    join_affixes(builder, len(skeleton.automaton.arcs), vocabulary)
    optional_words = optional_words.exclude_commands(builder.to_automaton())
    add_relaxed_arcs(builder, optional_words)
    return builder.to_automaton(), optional_words


def _describe_empty_lists(grammar: DynamicGrammar) -> list[str]:
    lists = {name: grammar.lists[name] for name in sorted(grammar.list_names)}
    names = [f"{{{name}}}" for name, slot_list in lists.items() if not slot_list.entries and not slot_list.is_wildcard]
    if not names:
        return []
    return [
        f"There are no values for {format_list(names)}, so their sentences match nothing until a context or "
        "`slu wyoming --home-assistant` supplies some"
    ]
