"""Sentence files, and the automaton that they compile to."""

import json
import re
import sys
from itertools import count, islice, product

import numpy as np
import pytest
import yaml
from hassil import Intents, recognize_all, recognize_ranked, sample_intents
from hypothesis import example, given
from hypothesis import strategies as st

from slu.data.sources import read_sources
from slu.grammar.expansions import expand_command
from slu.grammar.hard_negatives import generate_hard_negative
from slu.grammar.loading import BUILT_IN_COMMANDS, read_grammar
from slu.runtime.errors import UserError
from slu.runtime.grammar.automaton import Automaton
from slu.runtime.grammar.command import Command
from slu.runtime.grammar.sampling import SentenceSampler
from slu.runtime.grammar.traversal import list_slot_values, sample_examples
from tests.helpers import HOUSEHOLD_YAML, run_process, write_file

SPEAKER_AREA = "the area of the satellite"


@pytest.fixture
def load_grammar(tmp_path):
    return lambda text: read_sources([write_file(tmp_path / "s.yaml", text)], tmp_path, for_training=True).grammar


@pytest.fixture(scope="module")
def household():
    return read_grammar([HOUSEHOLD_YAML], "en", [])


def build_yaml(*sentences, language="en", **sections):
    """Return YAML in Home Assistant's layout, with the first of `sentences` on line 6."""
    intents = {"Go": {"data": [{"sentences": list(sentences)}]}}
    return yaml.safe_dump({"language": language, "intents": intents, **sections}, sort_keys=False, allow_unicode=True)


def parse_text(grammar, text):
    return [(parse.command.intent, dict(parse.command.slots), parse.text) for parse in grammar.parse(text)]


def parse_with_hassil(text, intents):
    return {to_command(result) for result in recognize_all(text, intents, intent_context={"area": SPEAKER_AREA})}


def to_command(result):
    slots = ((name, entity.value) for name, entity in result.entities.items() if entity.value != SPEAKER_AREA)
    return Command(result.intent.name).with_slots(slots)


WORDS = st.sampled_from(["red", "lamp", "the", "up", "light[s]", "re(set|load)", "{thing}", "{0..30,5:n}", "<verb>"])
TEMPLATES = st.recursive(
    WORDS,
    lambda inner: st.one_of(
        st.builds("{} {}".format, inner, inner),
        st.builds("({}|{})".format, inner, inner),
        st.builds("{} [{}]".format, inner, inner),
        st.builds("({};{})".format, inner, inner),
    ),
    max_leaves=4,
)


def number_slots(template):
    """Give each list reference in `template` its own slot."""
    indices = count()
    return re.sub(r"(:n)?\}", lambda _: f":s{next(indices)}}}", template)


@example(["red", "{0..30,5:n} [{0..30,5:n}]"])
@example(["red {thing}", "{thing} lamp", "red red lamp"])
@given(st.lists(TEMPLATES, min_size=2, max_size=3))
def test_automaton_agrees_with_hassil(tmp_path_factory, templates):
    """Both accept the same sentences and rank their commands alike, and an overlap has a notice."""
    templates = list(map(number_slots, templates))
    document = {
        "language": "en",
        "intents": {
            f"I{index}": {"data": [{"sentences": [template], "slots": {"k": index}}]}
            for index, template in enumerate(templates)
        },
        "lists": {"thing": {"values": ["red", "red lamp", {"in": "(tv|big <verb>)", "out": 7}]}},
        "expansion_rules": {"verb": "(turn|flip [up])"},
    }
    errors, intents = [], Intents.from_dict(document)
    path = write_file(tmp_path_factory.mktemp("g") / "s.yaml", yaml.safe_dump(document))
    grammar = read_grammar([path], "en", errors)
    # hassil cannot enumerate an inline range. In words, "twenty five" is both one number and two.
    enumerable_document = re.sub(r"\{0..30,5:s\d\}", "(0|5|10|15|20|25|30|twenty five)", json.dumps(document))
    enumerable_intents = Intents.from_dict(json.loads(enumerable_document))
    texts = {" ".join(text.split()) for _, text in sample_intents(enumerable_intents)}
    expected_commands = {text: parse_with_hassil(text, intents) for text in texts}
    assert not errors
    assert bool(grammar.notices) == any(len(commands) > 1 for commands in expected_commands.values())
    for text in texts:
        (parse,) = grammar.parse(text)
        results = recognize_ranked(parse.text, intents)
        best_score = results[0].text_chunks_matched, results[0].intent.name
        tied_results = [result for result in results if (result.text_chunks_matched, result.intent.name) == best_score]
        assert parse.command in map(to_command, tied_results)
    for words in islice(SentenceSampler(grammar.strict, np.random.default_rng(0)).generate_balanced_sentences(), 20):
        (parse,) = grammar.automaton.parse(words)
        assert parse.command in parse_with_hassil(parse.text, intents)


def test_hassil_matches_the_text_of_relaxed_parses(household):
    intents = Intents.from_files([HOUSEHOLD_YAML])
    for words in islice(SentenceSampler(household.strict, np.random.default_rng(0)).generate_balanced_sentences(), 300):
        relaxed_words = ["could", "you", *(word for word in words if word != "the"), "please"]
        (parse,) = household.automaton.parse(relaxed_words)
        assert parse.command == household.strict.parse(words)[0].command
        assert parse_with_hassil(parse.text, intents) == {parse.command}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "turn on kitchen lights",
            ("HassTurnOn", {"domain": "light", "area": "kitchen"}, "turn on the kitchen lights"),
        ),
        ("Could you switch the TV off?", ("HassTurnOff", {"name": "TV"}, "switch the TV off")),
        ("um, set a timer for twenty-one minutes", ("HassStartTimer", {"minutes": 21}, "set a timer for 21 minutes")),
        (
            "set the heating to twenty and a half",
            ("HassClimateSetTemperature", {"temperature": 20.5}, "set the heating to 20.5"),
        ),
        ("don't turn on the lights", None),
        ("are the kitchen lights on?", None),
        ("turn on the garage lights", None),
        ("set a timer for 61 minutes", None),
        ("turn on the fan turn off the fan", None),
    ],
)
def test_household_example_parses_as_expected(household, text, expected):
    assert parse_text(household, text) == ([expected] if expected else [])


def test_relaxed_parse_never_overrides_an_exact_parse(load_grammar):
    grammar = load_grammar(
        "a: [play the music, press a key]\nb: [play music, press b key]\nc: [okay]\nd: [get an ox]\ne: [get the ox]"
    )
    assert [parse[0] for parse in parse_text(grammar, "play music")] == ["b"]
    assert [parse[0] for parse in parse_text(grammar, "please play the music")] == ["a"]
    assert parse_text(grammar, "okay play music") == parse_text(grammar, "press key") == []
    assert len(parse_text(grammar, "get ox")) == 2  # The parses tie, so a model abstains.


def test_built_in_commands_have_the_31_intents_of_fluent_speech_commands():
    grammar = read_grammar([BUILT_IN_COMMANDS], "en", [])
    assert len(grammar.intents) == 31
    assert {"change language/none/none", "deactivate/lights/washroom", "bring/socks/none"} <= set(grammar.intents)


def test_intent_names_and_phrases_stay_strings(load_grammar):
    grammar = load_grammar("\ufeffno: [no]\r\non:\r\n  - yes\r\n007: 7\r\nNone: [null]\r\nافتح: [افتح الباب]\r\n")
    expected_intents = {"no": "no", "yes": "on", "seven": "007", "null": "None", "افتح الباب": "افتح"}
    assert {text: parse_text(grammar, text)[0][0] for text in expected_intents} == expected_intents


def test_values_keep_their_types(load_grammar):
    values = "[on, 007, 12, {in: sure, out: true}, {in: half, out: 0.5}, {in: quoted, out: '5'}, 'big[ger]']"
    grammar = load_grammar(build_yaml("go {x}") + f"lists: {{x: {{values: {values}}}}}")
    slot_values = [
        parse_text(grammar, f"go {text}")[0][1]["x"]
        for text in ("on", "007", "twelve", "sure", "half", "quoted", "bigger")
    ]
    assert json.dumps(slot_values) == '["on", "007", 12, true, 0.5, "5", "bigger"]'


@pytest.mark.parametrize(
    ("language", "number_range", "text", "expected_value"),
    [
        ("en", {"from": -10, "to": 10}, "minus five", -5),
        ("en", {"from": 0, "to": 200}, "a hundred and five", 105),
        ("en", {"from": 0, "to": 100, "step": 10, "multiplier": -0.01}, "thirty", -0.3),
        ("en", {"from": -3, "to": 3, "fractions": "halves"}, "minus two point five", -2.5),
        ("de", {"from": 0, "to": 30}, "einundzwanzig", 21),
        ("de-CH", {"from": 0, "to": 30}, "eine", 1),
        ("fr", {"from": 0, "to": 99}, "soixante et onze", 71),
    ],
)
def test_numbers_are_verbalized_in_the_grammar_language(load_grammar, language, number_range, text, expected_value):
    grammar = load_grammar(build_yaml("x {n}", language=language, lists={"n": {"range": number_range}}))
    assert parse_text(grammar, f"x {text}")[0][1] == {"n": expected_value}


def test_flat_file_accepts_ranges_signs_and_symbols(load_grammar):
    grammar = load_grammar("v:\n  - volume {0..100:level}[%]\na: [offset -5, speed 50%]\nb: [offset 5, speed 50]")
    assert parse_text(grammar, "volume forty %") == [("v", {"level": 40}, "volume 40%")]
    assert [parse_text(grammar, text)[0][0] for text in ("offset minus five", "offset five")] == ["a", "b"]


def test_directory_merges_files_with_local_lists_contexts_and_skip_words(tmp_path):
    names = [
        {"in": "fan", "out": "fan.1", "context": {"domain": "fan"}},
        {"in": "gate", "context": {"domain": "cover"}},
    ]
    blocks = {
        "Open": {"sentences": ["open {name}"], "requires_context": {"domain": "cover"}, "response": "opened"},
        "Start": {"sentences": ["open {name}"], "excludes_context": {"domain": "cover"}},
        "Paint": {
            "sentences": ["<do> {name:hue}"],
            "lists": {"name": {"values": ["red"]}},
            "expansion_rules": {"do": "dye"},
        },
    }
    files = {
        "a.yaml": {
            "intents": {name: {"data": [block]} for name, block in blocks.items()},
            "responses": {"intents": {}},
        },
        "b.yaml": {"lists": {"name": {"values": names[:1]}, "song": {"wildcard": True}}},
        "c.yml": {"lists": {"name": {"values": names[1:]}}},
        "d.yaml": {"skip_words": ["kindly"]},
    }
    for name, content in files.items():
        write_file(tmp_path / "custom_sentences" / "en" / name, yaml.safe_dump({"language": "en", **content}))
    grammar = read_sources([tmp_path / "custom_sentences"], tmp_path, for_training=True).grammar
    assert parse_text(grammar, "open kindly gate") == [("Open", {"name": "gate"}, "open gate")]
    assert parse_text(grammar, "open fan") == [("Start", {"name": "fan.1"}, "open fan")]
    assert parse_text(grammar, "dye red") == [("Paint", {"hue": "red"}, "dye red")]
    write_file(tmp_path / "custom_sentences" / "de" / "e.yaml", "language: de")
    with pytest.raises(UserError, match="one at a time"):
        read_sources([tmp_path / "custom_sentences"], tmp_path, for_training=True)


def test_one_message_reports_every_error_with_its_line(load_grammar):
    text = build_yaml(
        "go to {room}",
        "go <how>",
        "go <round>",
        "play {song} {song}",
        "set {0..99999999:n}",
        "set {1..5}",
        "set {9..3:b}",
        "go (on",
        expansion_rules={"round": "and <about>", "about": "so <round>"},
        lists={"song": {"wildcard": True}},
        skip_word=["please"],
    )
    with pytest.raises(UserError) as exception_info:
        load_grammar(text)
    for expected in (
        "line 6: there is no list {room}; add its values",
        "line 7: there is no rule <how>",
        "line 16: the rule <round> refers to itself (<round> > <about> > <round>)",
        "line 9: the slot 'song' is filled twice",
        "line 10: the range 0 to 99999999 exceeds the limit of 10,001",
        "line 11: the range {1..5} needs a slot's name",
        "line 12: a range must be ascending",
        "line 13: cannot read 'go (on': its brackets do not match",
        "line 20: the file has the unknown key 'skip_word'",
    ):
        assert expected in str(exception_info.value)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("go: [go]\nstop: []", "line 2: the intent 'stop' has no phrases"),
        ("go: [go]\nstop:", "line 2: the intent 'stop' has no phrases"),
        ("go: [go]\ngo: [run]", "line 2: the intent 'go' is listed twice"),
        ("go: ['Go [now]!']\nrun: [go now]", "'go now' has two meanings"),
        ("go: [go 5]\nrun: [go five]", "'go five' has two meanings"),
        ("go on: [go]\ngo_on: [run]", "differ only in case or punctuation"),
        ("go:\n  - (go|run", "line 2: cannot read"),
        ("go:\n  - go to {room}", "there is no list"),
        ("go:\n  - go to {1..5}", "needs a slot's name"),
        ("go:\n  - go to {5..1:n}", "must be ascending, with a step of at least 1, got 5 to 1"),
        ("go:\n  - [please] go", "put quotes"),
        ("go:\n\t- go", "not tabs"),
        ("go:\n  - note: go", "line 2: a phrase must be text"),
        ("go: ['...']", "has no words"),
        ("go: [" + "far " * 41 + "]", "limit of 40 words"),
        ("go: [" + "(" * 2000 + "go" + ")" * 2000 + "]", "nest deeper"),
        ("go: " + "[" * 2000 + "]" * 2000, "levels of nesting"),
        ("go: &a [*a]", "levels of nesting"),
        ("- go", "must map each intent"),
        ("", "must map each intent"),
        ("out_of_scope: [hello]", "no commands"),
        ("language: en\nintents:\n  Go:\n    data:\n      - sentence: [go]", "unknown key 'sentence'"),
        ("language: en\nintents:\n  Go: [go]", "must be a mapping"),
        (build_yaml("go {x}", lists={"x": {"values": ["{x}"]}}), "cannot refer to the list"),
        (build_yaml("go {x}", lists={"x": {"range": {"from": 1}}}), "needs whole numbers"),
        (build_yaml("go {x}", lists={"x": {"value": ["a"]}}), "the list 'x' needs `values`"),
        (build_yaml("go {x}", lists={"x": {"values": ["[a] " * 22 + "lamp"]}}), "line 10: .* more expansions"),
        ("go:\n  - code {0..9:digit} {0..9:digit}", "line 2: the slot 'digit' is filled twice"),
        ("go:\n  - code {0..9:digit} [{0..9:Digit}]", "line 2: the slot 'digit' is filled twice"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_file_reports_the_line_and_cause(load_grammar, text, expected_message):
    with pytest.raises(UserError, match=expected_message):
        load_grammar(text)


@pytest.mark.parametrize(
    ("text", "expected_notice"),
    [
        (build_yaml("go {x}", lists={"x": {"values": ["a", {"in": "a", "out": 2}]}}), "'a' at s.yaml line 10 wins"),
        (build_yaml("{x} [tea]", lists={"x": {"values": ["mint", "mint tea"]}}), "'mint tea' has two meanings"),
        (build_yaml("go {-25..-10:t}"), "line 6: Home Assistant cannot load {-25..-10}"),
        (build_yaml("go {0..9: t}"), "line 6: Home Assistant cannot load {0..9}: remove the spaces"),
        (build_yaml("go {x}", lists={"x": {"values": [1, 2]}}), "line 10: Home Assistant cannot load this line"),
        (build_yaml("go {x}") + "lists: {x: {values: [on, off]}}", "line 7: Home Assistant cannot load this line"),
        (build_yaml("go (far|)"), "line 6: Home Assistant never matches an empty alternative"),
        (build_yaml("go [to {area}]"), "There are no values for {area}"),
        (build_yaml("[{1..3:n}] go [{1..3:n}]"), "line 6: the sentences that fill the slot 'n' twice are left out"),
    ],
    ids=lambda value: value[-30:],
)
def test_surprising_file_loads_with_a_notice(load_grammar, text, expected_notice):
    assert expected_notice in load_grammar(text).notices[0]


def test_overlap_notices_are_summarized(load_grammar):
    intents = {f"I{index}": {"data": [{"sentences": ["go"]}]} for index in range(9)}
    notices = load_grammar(yaml.safe_dump({"intents": intents})).notices
    assert (len(notices), notices[-1].split(",")[0]) == (4, "5 more pairs of templates overlap")


def test_out_of_scope_outranks_any_command(load_grammar):
    intents = {name: {"data": [{"sentences": ["turn on the charm"]}]} for name in ("Go", "out_of_scope")}
    assert parse_text(load_grammar(yaml.safe_dump({"intents": intents})), "turn on the charm")[0][0] == "out_of_scope"


@pytest.mark.parametrize(
    ("language", "template", "spoken_text", "expected_text", "expected_slots"),
    [
        ("en", "at {1..12:h}:{0..59:m}", "at seven thirty", "at 7:30", {"h": 7, "m": 30}),
        ("en", "at {1..12:h}:{0..59:m}", "at seven oh five", "at 7:05", {"h": 7, "m": 5}),
        ("en", "at {1..12:h}:{0..59:m}", "at 7:00", "at 7:00", {"h": 7, "m": 0}),
        ("en", "by {0..9:a}.{0..9:b}", "by two point five", "by 2.5", {"a": 2, "b": 5}),
        ("de", "um {0..9:a},{0..9:b}", "um zwei Komma fünf", "um 2,5", {"a": 2, "b": 5}),
        ("de", "um {1..23:h}.{10..59:m}", "um sieben dreißig", "um 7.30", {"h": 7, "m": 30}),
        ("en", "code {0..9:a}{0..9:b}", "code two five", "code 2 5", {"a": 2, "b": 5}),
        ("en", "score {0..9:a}/{0..9:b}", "score two five", "score 2/5", {"a": 2, "b": 5}),
    ],
)
def test_text_keeps_the_separator_between_numbers(
    load_grammar, language, template, spoken_text, expected_text, expected_slots
):
    text = build_yaml(template, language=language)
    assert parse_text(load_grammar(text), spoken_text) == [("Go", expected_slots, expected_text)]
    expected_command = Command("Go", tuple(expected_slots.items()))
    assert parse_with_hassil(expected_text, Intents.from_dict(yaml.safe_load(text))) == {expected_command}


def test_decimal_point_must_be_spoken(load_grammar):
    assert parse_text(load_grammar("go: ['by {0..9:a}.{0..9:b}']"), "by two five") == []


@pytest.mark.parametrize(
    ("template", "text", "expected_word"),
    [
        ("dim the {x}[s]", "dim the red lamps", "lamps"),
        ("dim {x}'s bulb", "dim red lamp's bulb", "lamp's"),
        ("allume (le |l'){x}", "allume l'red lamp", "l'red"),
        ("dim the mini{x}(s|en)", "dim the minifanen", "minifanen"),
    ],
)
def test_fragments_join_list_values_into_whole_words(load_grammar, template, text, expected_word):
    grammar = load_grammar(build_yaml(template, lists={"x": {"values": ["red lamp", "fan"]}}))
    (parse,) = grammar.automaton.parse(text.split())
    assert (parse.text, dict(parse.command.slots)) == (text, {"x": "fan" if "fan" in text else "red lamp"})
    assert expected_word in grammar.spellings
    assert grammar.spellings.keys().isdisjoint(["s", "'s", "l'", "mini", "en"])


def test_typed_compound_matches_a_template_with_an_optional_space(load_grammar):
    grammar = load_grammar(build_yaml("{x}[ ]lamp aan", language="nl", lists={"x": {"values": ["keuken"]}}))
    assert parse_text(grammar, "keukenlamp aan") == [("Go", {"x": "keuken"}, "keuken lamp aan")]


def test_brackets_in_a_device_name_are_literal(load_grammar):
    names = ["Desk Lamp (Left)", "Fan [Attic]", "[the] heater", "(TV|telly)", "speaker[s]"]
    grammar = load_grammar(build_yaml("use {name}", lists={"name": {"values": names}}))
    texts = ["desk lamp left", "fan attic", "heater", "telly", "speakers"]
    assert [parse_text(grammar, f"use {text}")[0][1]["name"] for text in texts] == [*names[:2], *texts[2:]]


def test_null_output_is_the_spoken_text_and_slot_names_are_stripped(load_grammar):
    grammar = load_grammar(
        build_yaml("go { x : way }") + "lists: {x: {values: [{in: up, out: null}, {in: down, out: }]}}"
    )
    assert [parse_text(grammar, f"go {text}")[0][1] for text in ("up", "down")] == [{"way": "up"}, {"way": "down"}]


@pytest.mark.parametrize(
    "options",
    [
        {"requires_context": {"domain": None}},
        {"requires_context": {"domain": {"slot": True}}},
        {"requires_context": {"domain": {"value": ["fan", "lock"], "slot": "kind"}}},
        {"excludes_context": {"domain": {"value": "fan"}}},
        {"required_keywords": ["Quickly"]},
        {"required_keywords": ["gate", "open"]},
    ],
    ids=str,
)
def test_block_conditions_agree_with_hassil(load_grammar, options):
    values = [{"in": name, "out": name, "context": {"domain": name.split()[-1]}} for name in ("fan", "big gate")]
    block = {"sentences": ["(open|start) {x} [quickly]"], **options}
    document = {"language": "en", "intents": {"Go": {"data": [block]}}, "lists": {"x": {"values": values}}}
    grammar, intents = load_grammar(yaml.safe_dump(document)), Intents.from_dict(document)
    for words in product(("open", "start"), ("fan", "big gate"), ("", "quickly")):
        text = " ".join(words).strip()
        commands = {parse.command for parse in grammar.parse(text)}
        assert commands == parse_with_hassil(text, intents)
        assert all(tuple(text.split()) in expand_command(grammar.automaton, command) for command in commands)


@pytest.mark.parametrize("order", [1, -1])
def test_lists_merge_key_by_key_in_either_file_order(tmp_path, order):
    texts = [
        build_yaml("note {x}", "set {n}", lists={"x": {"wildcard": True}, "n": {"range": {"from": 3}}}),
        "lists: {x: {values: [milk]}, n: {range: {to: 5}}}",
    ]
    files = [write_file(tmp_path / f"{index}.yaml", text) for index, text in enumerate(texts)]
    grammar = read_grammar(files[::order], "en", [])
    assert [len(grammar.parse(text)) for text in ("note milk", "note eggs", "set 5", "set 2")] == [1, 0, 1, 0]


def test_oversized_grammar_is_rejected_in_bounded_memory(tmp_path):
    exponential_rules = {f"r{n}": f"(<r{n + 1}>|x <r{n + 1}>)" for n in range(40)} | {"r40": "go"}
    oversized_documents = [
        build_yaml("<r0>", expansion_rules=exponential_rules),
        build_yaml(f"({';'.join(f'w{n}' for n in range(30))})"),
        build_yaml("(a|b)" * 40),
    ]
    files = [write_file(tmp_path / f"{index}.yaml", text) for index, text in enumerate(oversized_documents)]
    script = (
        "import sys, resource, pathlib; from slu.grammar.loading import read_grammar\n"
        "for file in sys.argv[1:]: errors = []; read_grammar([pathlib.Path(file)], 'en', errors); print(errors)\n"
        "print([line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')][0])"
    )
    *messages, peak_memory_kb = run_process(sys.executable, "-c", script, *files).stdout.splitlines()
    assert ["line 6: the automaton exceeds the limit" in message for message in messages] == [True] * 3
    assert int(peak_memory_kb) < 600_000


def test_lists_are_stored_once_and_sentences_are_not_enumerated(load_grammar):
    names = [f"name{number}" for number in range(1000)]
    grammar = load_grammar(
        build_yaml(*(f"verb{n} {{name}} " + "(a|b|c|d) " * 20 for n in range(50)), lists={"name": {"values": names}})
    )
    assert sum(map(len, grammar.strict.arcs)) < 7000
    assert parse_text(grammar, "verb7 name999" + " c" * 20)[0][1] == {"name": "name999"}


def test_automaton_round_trips_through_json(household):
    assert Automaton.from_dict(json.loads(json.dumps(household.automaton.to_dict()))) == household.automaton


def test_numeral_is_not_deleted_as_an_article(household):
    assert [len(household.parse(f"dim lights to {level} percent")) for level in ("a hundred", "hundred")] == [1, 0]


def test_balanced_sampling_covers_every_word_and_intent(household):
    sampler = SentenceSampler(household.strict, np.random.default_rng(0))
    sentences = list(islice(sampler.generate_balanced_sentences(), 2 * len(sampler.word_counts)))
    assert min(sampler.word_counts.values()) >= 2
    assert {household.strict.parse(words)[0].command.intent for words in sentences} == set(household.intents)


def test_hard_negatives_are_never_commands(household):
    rng = np.random.default_rng(0)
    sentences = SentenceSampler(household.strict, rng).generate_balanced_sentences()
    negatives = [" ".join(generate_hard_negative(household, next(sentences), next(sentences), rng)) for _ in range(300)]
    assert not any(household.parse(text) for text in negatives)
    assert any(text.startswith("don't") for text in negatives)


@pytest.mark.parametrize(("text", "is_equal"), [("20.0", True), ("2,00E+01", True), ("2e+01", True), ("2E1", False)])
def test_slot_number_equals_its_spreadsheet_format(text, is_equal):
    assert (Command("set", (("level", text),)) == Command("set", (("level", 20),))) == is_equal


def test_expand_command_returns_the_sentences_of_a_label(household):
    label = Command("HassStartTimer", (("Minutes", "5.0"),))
    sentences = {" ".join(words) for words in expand_command(household.automaton, label)}
    assert len(sentences) == 8
    assert {"set a timer for five minutes", "start a five minute timer"} <= sentences
    assert expand_command(household.automaton, Command("HassStartTimer", (("minutes", "99"),))) == []


def test_strict_automaton_accepts_only_the_templates(household):
    exact, relaxed = "turn on the kitchen lights".split(), "please turn on kitchen lights".split()
    strict = household.automaton.strict
    assert [len(household.automaton.parse(words)) for words in (exact, relaxed)] == [1, 1]
    assert [len(strict.parse(words)) for words in (exact, relaxed)] == [1, 0]


def test_slot_values_are_distinct_and_in_definition_order(load_grammar):
    values = ["red lamp", "the fan", "red door", {"in": "blower", "out": "the fan"}]
    grammar = load_grammar(build_yaml("go {x}", lists={"x": {"values": values}}))
    assert list_slot_values(grammar.automaton) == {("Go", "x"): ["red lamp", "the fan", "red door"]}


def test_examples_are_deterministic_distinct_and_matched_by_hassil(household):
    examples, intents = sample_examples(household.automaton), Intents.from_files([HOUSEHOLD_YAML])
    assert examples == sample_examples(household.automaton)
    assert examples.keys() >= set(household.intents)
    for intent, texts in examples.items():
        assert 1 <= len(set(texts)) == len(texts) <= 3
        assert texts == sorted(texts, key=len)
        for text in texts:
            assert {command.intent for command in parse_with_hassil(text, intents)} == {intent}
