"""`slu check`."""

import subprocess
import sys

import pytest

from slu.cli import main
from slu.grammar.loading import BUILT_IN_COMMANDS, build_grammar
from slu.grammar.unusual_words import list_pronunciations
from tests.helpers import build_environment, write_file

SENTENCES = """
intents:
  Off: {data: [{sentences: ["switch off the {name}[s]"]}]}
  Dim: {data: [{sentences: ["dim to {0..100:level} percent", "spin at 1,500"]}]}
  out_of_scope: {data: [{sentences: [switch off the charm]}]}
lists:
  name: {values: [fan, desk lamp, Xiaomi, A/C]}
"""
ORDINARY_NAMES = "Porch Pantry Nursery Patio Driveway Toaster Closet Attic Basement Laundry Wardrobe Sprinkler"


@pytest.fixture
def run_check(tmp_path, capsys):
    def run(*arguments, sentences=SENTENCES):
        status = main(["check", str(write_file(tmp_path / "s.yaml", sentences)), *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return run


def test_check_shows_intents_and_pronunciations(run_check):
    status, output = run_check()
    assert status == 0
    for line in ("Off: name", "name: fan, desk lamp, Xiaomi, A/C", "Xiaomi: /z", "AC: /eɪsiː/", "1,500: one thousand"):
        assert f"\n  {line}" in output


def test_check_applies_lexicon(run_check, tmp_path):
    lexicon = write_file(tmp_path / "l.yaml", "Xiaomi: [shao mee]")
    status, output = run_check("--lexicon", lexicon, "--text", "switch off the shao mee")
    assert (status, "Xiaomi: shao mee /ʃaʊ miː/" in output, "Xiaomi: /" in output) == (0, True, False)
    assert output.endswith('intent: Off\n  slots: {"name": "Xiaomi"}\n  text: switch off the Xiaomi\n')


@pytest.mark.parametrize(
    ("text", "expected_status", "expected_text"),
    [
        ("Please switch off desk lamp.", 0, "switch off the desk lamp"),
        ("switch off the fans", 0, "switch off the fans"),
        ("switch off the a c", 0, "switch off the A/C"),
        ("dim to 50%", 0, "dim to 50 percent"),
        ("dim to 5 0 percent", 1, None),
        ("dim to 2.5%", 1, None),
        ("don't switch off the fan", 1, "switch off the fan"),
        ("switch of desk lump", 1, "switch off the desk lamp"),
        ("switch off the charm", 1, "switch off the charm"),
        ("", 1, None),
    ],
)
def test_text_prints_parse_or_nearest_sentence(run_check, text, expected_status, expected_text):
    status, output = run_check("--text", text)
    assert status == expected_status
    assert output.splitlines()[-1].startswith(f"  text: {expected_text or ''}")


@pytest.mark.parametrize(
    ("sentences", "arguments", "expected_status", "message"),
    [
        ("a: ['go (left']", [], 2, "s.yaml line 1"),
        ("a: [включи]", [], 2, "cannot be spoken"),
        ("a: [x = y]", [], 2, "the transducer cannot write '='"),
        ("lights on: [go]\nlights_on: [stay]", [], 2, "differ only in case"),
        ("a: [go]", ["--language", "klingon"], 2, "cannot speak"),
        ("a: [go]", ["--lexicon", "missing.yaml"], 2, "no such file"),
        ("a: [go]", [__file__], 2, "is not a YAML file"),
        ("a: [go right]\nb: [go write]", [], 2, "sounds the same"),
        ("intents: {A: {data: [{sentences: [paws]}]}}", ["home-assistant"], 0, "sounds the same"),
        ("a: [iru]", ["--language", "eo"], 0, "The transducer lacks 'eo'"),
    ],
)
def test_check_reports_what_a_run_would(run_check, sentences, arguments, expected_status, message):
    status, output = run_check(*arguments, sentences=sentences)
    assert (status, message in output) == (expected_status, True)


@pytest.mark.parametrize(
    ("language", "names"),
    [
        ("en", f"xiaomi {ORDINARY_NAMES.lower()}"),
        ("en", f"Xiaomi {ORDINARY_NAMES}"),
        ("de", "Xiaomi Stehlampe Kaffeemaschine Waschmaschine Schreibtisch Werkstatt"),
        ("fr", "Xiaomi aspirateur cafetière buanderie grenier"),
        ("ru", "Xiaomi чайник пылесос спальня"),
    ],
)
def test_only_foreign_name_is_unusual(language, names):
    grammar = build_grammar({"use": names.split()}, language)
    assert [entry.written for entry in list_pronunciations(grammar)] == names.split()[:1]


def test_text_fills_wildcard(run_check):
    sentences = "intents: {Add: {data: [{sentences: ['add {item} to my list']}]}}\nlists: {item: {wildcard: true}}"
    status, output = run_check("--text", "add oat milk to my list", sentences=sentences)
    assert (status, 'slots: {"item": "oat milk"}' in output, "a compact model skips" in output) == (0, True, True)
    assert run_check("--text", "add to my lust", sentences=sentences)[1].endswith("add {any words} to my list\n")


def test_check_imports_neither_mlflow_nor_torch(tmp_path):
    script = (
        "import sys; from slu.cli import main; status = main(sys.argv[1:])\n"
        "sys.exit(status or sorted({'mlflow', 'torch'} & sys.modules.keys()) or 0)"
    )
    variables = build_environment(HF_HUB_OFFLINE="1", HF_HOME=tmp_path / "hub", SLU_CACHE_DIR=tmp_path / "cache")
    process = subprocess.run(
        [sys.executable, "-c", script, "check", BUILT_IN_COMMANDS], env=variables, capture_output=True, check=False
    )
    assert (process.returncode, process.stderr, list(tmp_path.iterdir())) == (0, b"", [])
