"""Replacing a grammar's lists and filling its wildcards at run time, and the models that store such a grammar."""

import json
from dataclasses import replace
from itertools import islice

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from slu.data.clips import ClipKind, Split
from slu.data.labels import complete_labels
from slu.evaluation.capabilities import find_lost_capabilities
from slu.grammar.examples import fill_with_examples
from slu.grammar.loading import read_grammar
from slu.runtime.context import ContextError
from slu.runtime.decoding.spelling import Orthography
from slu.runtime.grammar.automaton import ListEntry
from slu.runtime.grammar.command import Command
from slu.runtime.grammar.dynamic import DynamicGrammar
from slu.runtime.grammar.sampling import SentenceSampler
from slu.runtime.hashing import create_rng
from slu.runtime.recognizers.transducer import ORTHOGRAPHY_SECTION
from slu.serving.info import format_model_info
from slu.tts.prompts import build_held_out_prompts
from slu.tts.voices import load_voices
from tests.helpers import build_clip, write_file

SENTENCES = """
language: en
intents:
  TurnOn: {data: [{sentences: ["turn on [the] {name}"], requires_context: {domain: light}}]}
  Open: {data: [{sentences: ["open the {name}"], excludes_context: {domain: light}}]}
  Play: {data: [{sentences: ["play {query} [in the {area}]"]}]}
  Resume: {data: [{sentences: ["play the music"]}]}
  Answer: {data: [{sentences: ["{choice}"]}]}
lists:
  query: {wildcard: true}
  choice: {values: ["yes", "no"]}
expansion_rules:
  size: "(big|large)"
"""


def compile_text(directory, text):
    errors = []
    grammar = read_grammar([write_file(directory / "s.yaml", text)], "en", errors)
    assert not errors
    return grammar


@pytest.fixture(scope="module")
def grammar(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("grammar"), SENTENCES)


@pytest.fixture(scope="module")
def stored_grammar(grammar):
    return DynamicGrammar.from_dict(json.loads(json.dumps(grammar.dynamic.to_dict())), grammar.automaton)


def parse_slots(automaton, text):
    return [(parse.command.intent, dict(parse.command.slots)) for parse in automaton.parse(text.split())]


def create_entries(*texts):
    return [ListEntry(text.split(), text, text) for text in texts]


def test_closed_automaton_has_no_dead_end_and_no_open_template(grammar):
    assert (grammar.intents, grammar.all_intents) == (
        ["Answer", "Resume"],
        ["Answer", "Open", "Play", "Resume", "TurnOn"],
    )
    assert grammar.automaton.consume_words(["turn"]) == []
    assert grammar.spellings.keys().isdisjoint(["turn", "open", "in"])
    assert grammar.dynamic.list_names == {"name", "area", "query", "choice"}
    assert grammar.describe_skipped_templates().endswith("Play at s.yaml line 6")


@pytest.mark.parametrize(
    ("definition", "text", "expected_value"),
    [
        (["red one"], "red one", "red one"),
        ({"values": [12]}, "twelve", 12),
        (["<size> cup[s]"], "large cups", "large cups"),
        ([{"in": "(tea|chai)", "out": {"id": 3}, "metadata": {"a": 1}}], "chai", {"id": 3}),
        ([r"Lamp \(Left\) \| 2"], "lamp left two", "Lamp (Left) | 2"),
        ({"range": {"from": 1, "to": 3, "fractions": "halves"}}, "two point five", 2.5),
        ([{"in": "Lamp-A", "out": 1}, {"in": "lamp a", "out": 2}, {"in": "💡", "out": 3}], "lamp a", 1),
    ],
)
def test_list_is_replaced_in_any_form(stored_grammar, definition, text, expected_value):
    automaton = stored_grammar.replace_lists({"choice": definition}).automaton
    assert parse_slots(automaton, f"{text} please") == [("Answer", {"choice": expected_value})]
    assert [len(candidate.parse(["yes"])) for candidate in (automaton, stored_grammar.automaton)] == [0, 1]


def test_context_of_a_value_selects_its_templates(stored_grammar):
    domains = [("Porch", "light"), ("Porch", "cover"), ("Gate", "cover")]
    names = [{"in": name, "out": name, "context": {"domain": domain}} for name, domain in domains]
    automaton = stored_grammar.replace_lists({"name": names}).automaton
    texts = ("turn on porch", "open porch", "turn on gate", "open the gate")
    assert [len(parse_slots(automaton, text)) for text in texts] == [1, 1, 0, 1]


def test_replacements_accumulate_and_a_filler_that_becomes_a_command_is_no_filler(stored_grammar):
    automaton = stored_grammar.replace_lists({"name": ["fan"]}).replace_lists({"choice": ["okay"]}).automaton
    assert [len(parse_slots(automaton, text)) for text in ("open the fan", "okay", "okay open the fan")] == [1, 1, 0]


def test_grammar_without_values_accepts_nothing(tmp_path):
    automaton = compile_text(tmp_path, "on: ['turn on {name}']").dynamic.replace_lists({"name": []}).automaton
    assert (automaton.ends, any(automaton.arcs)) == ({}, False)


@pytest.mark.parametrize(
    ("lists", "expected_message"),
    [
        ({"nmae": []}, r"^context.lists: 'nmae' is not a list of this model; did you mean 'name'"),
        ({"name": "fan"}, r"^context.lists.name: a list must be an array"),
        ({"name": {"value": []}}, r"^context.lists.name: 'value' is not a key of a list"),
        ({"name": {"values": "fan"}}, r"^context.lists.name: `values` must be a list"),
        ({"name": {"wildcard": False}}, r"^context.lists.name: the list 'name' needs"),
        ({"name": ["fan", None]}, r"^context.lists.name\[1\]: a value must be text or a number"),
        ({"name": {"values": ["(a|b"]}}, r"^context.lists.name.values\[0\]: cannot read"),
        ({"name": [{"out": 1}]}, r"^context.lists.name\[0\]: the value needs `in`"),
        ({"name": [{"in": "a", "context": "light"}]}, r"^context.lists.name\[0\]: `context` must be a mapping"),
        ({"name": [{"in": "a", "out": float("nan")}]}, r"^context.lists.name: it is not valid JSON"),
        ({"name": ["..."]}, r"^context.lists.name\[0\]: the value has no words"),
        ({"name": ["<colour>"]}, r"^context.lists.name\[0\]: there is no rule <colour>"),
        ({"name": ["{area}"]}, r"^context.lists.name\[0\]: a list's value cannot refer to the list"),
        ({"name": ["[a] " * 30]}, r"^context.lists.name\[0\]: the value has more expansions"),
        ({"name": ["a" * 1001]}, r"^context.lists.name\[0\]: the value is longer than the limit"),
        ({"name": ["a"] * 50_001}, r"^context.lists.name: it has 50,001 values"),
        ({"name": ["[a] " * 9] * 1000}, r"^context.lists.name: the values exceed the limit"),
        ({"name": {"range": {"from": 0, "to": 10**9}}}, r"^context.lists.name: the range .* exceeds the limit"),
    ],
    ids=lambda value: value[15:60] if isinstance(value, str) else "",
)
def test_invalid_list_names_its_key(stored_grammar, lists, expected_message):
    with pytest.raises(ContextError, match=expected_message):
        stored_grammar.replace_lists(lists)


JSON_KEYS = st.sampled_from("values range wildcard in out context domain value from to step multiplier".split())
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.floats() | st.text("a1 ()[]<>{}|;\\.", max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(JSON_KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(JSON_VALUES)
def test_any_json_is_a_list_or_a_context_error(stored_grammar, definition):
    try:
        automaton = stored_grammar.replace_lists({"name": definition}).automaton
    except ContextError as error:
        assert str(error).startswith("context.lists.name")
    else:
        sentences = SentenceSampler(automaton, create_rng()).generate_balanced_sentences()
        assert all(map(automaton.parse, islice(sentences, 10)))


def test_filled_wildcards_match_only_their_templates(stored_grammar):
    with_area = stored_grammar.replace_lists({"area": ["den"]})
    automaton = with_area.fill_wildcards(create_entries("jazz", "jazz in the den"))
    (parse,) = automaton.parse("please play jazz in the den".split())
    assert (dict(parse.command.slots), parse.wildcard_slots) == ({"query": "jazz", "area": "den"}, ("query",))
    assert parse_slots(automaton, "play the music") == parse_slots(automaton, "yes") == []
    assert parse_slots(with_area.fill_wildcards(create_entries("pop")), "play jazz") == []
    assert parse_slots(automaton, "play pop") == []


def test_context_turns_a_wildcard_into_a_list_and_back(stored_grammar):
    closed = stored_grammar.replace_lists({"query": ["jazz"]})
    assert (closed.has_wildcards, closed.automaton.parse(["play", "jazz"])[0].wildcard_slots) == (False, ())
    automaton = closed.replace_lists({"name": {"wildcard": True}}).fill_wildcards(create_entries("attic"))
    assert parse_slots(automaton, "open the attic") == [("Open", {"name": "attic"})]


def test_typed_text_matches_a_wildcard_only_if_no_other_template_does(grammar):
    commands = [str(grammar.parse(text)[0].command) for text in ("play the music", "Play Route 66!")]
    assert commands == ["Resume", 'Play {"query": "Route 66"}']
    assert grammar.parse("play") == []


def test_labels_are_completed_from_wildcard_templates(grammar):
    expected_command = Command("Play", (("query", "cool jazz"),))
    clips = [
        replace(build_clip(0), command=Command("Play"), text="play cool jazz"),
        replace(build_clip(1), command=expected_command, text=""),
    ]
    completed_clips = complete_labels(clips, grammar.dynamic, "en")
    assert [(clip.command, clip.is_out_of_grammar) for clip in completed_clips] == [(expected_command, False)] * 2
    assert all(clip.is_out_of_grammar for clip in complete_labels(clips, grammar.automaton, "en"))


@pytest.mark.parametrize("template", ["play {query}", "turn on {name}"])
def test_grammar_without_closed_sentences_is_tested_on_examples(tmp_path, template):
    document = {"intents": {"Go": {"data": [{"sentences": [template]}]}}, "lists": {"query": {"wildcard": True}}}
    grammar = compile_text(tmp_path, yaml.safe_dump(document))
    prompts = build_held_out_prompts(grammar, load_voices(["espeak"]).espeak, Split.TEST, 8)
    commands = [prompt for prompt in prompts if prompt.kind is ClipKind.COMMAND]
    assert len(commands) == 8
    assert all(fill_with_examples(grammar).parse(prompt.text)[0].command == prompt.command for prompt in commands)


@pytest.mark.xdist_group("transducer")
def test_model_keeps_intents_that_need_a_wildcard_or_a_context(build_transducer_model, grammar):
    model = build_transducer_model(SENTENCES)
    assert model.card.intents == grammar.all_intents
    assert parse_slots(model.get_grammar().replace_lists({"name": ["gate"]}).automaton, "open the gate")
    assert 'Play\n  "play {any words}' in format_model_info(model)
    assert "name: {name}" in format_model_info(model)

    closed_model = build_transducer_model(
        SENTENCES.replace("{wildcard: true}", "{values: [jazz]}\n  name: {values: [fan]}")
    )
    assert list(find_lost_capabilities(model, closed_model).values()) == ["Play with query={any words}"]
    assert set(find_lost_capabilities(closed_model, model).values()) == {"Open with name=fan", "TurnOn with name=fan"}


@pytest.mark.xdist_group("transducer")
def test_model_knows_the_digits_of_numbers_in_open_templates(build_transducer_model):
    model = build_transducer_model("go: ['set {name} to 2700', 'move {name} by {0..9:a}.{0..9:b}']")
    equivalents = model.sentences[ORTHOGRAPHY_SECTION]["equivalents"]
    assert {"2700", "2.7"} <= {phrases[0] for phrases in equivalents}


@pytest.mark.xdist_group("transducer")
def test_time_written_with_a_point_has_the_numbers_of_its_words(build_transducer_model):
    model = build_transducer_model("go: ['wake me at {1..12:h}:{0..59:m}']")
    orthography = Orthography(**model.sentences[ORTHOGRAPHY_SECTION])
    pairs = [("7.05", "seven oh five"), ("7.30", "seven thirty"), ("7:05", "seven oh five"), ("7.05", "seven fifty")]
    assert [orthography.has_same_numbers(text, words.split()) for text, words in pairs] == [True, True, True, False]
