"""`slu test`, and a lexicon, with the real transducer and synthetic speech."""

import json

import pytest

from slu.cli import main
from slu.data.sources import read_sources
from slu.grammar.orthography import TRANSDUCER_ALPHABET
from slu.models.parakeet import TOKENIZER
from slu.models.transducer import add_transducer
from slu.runtime.decoding.spelling import fold_text
from slu.serving.predictor import Predictor
from slu.storage.hub import download_files
from tests.helpers import FORMAT_2, encode_audio, write_file
from tests.live import build_stream, synthesize_speech
from tests.transducer_store import write_model_directory

pytestmark = pytest.mark.xdist_group("transducer")

SENTENCES = """
intents:
  On: {data: [{sentences: ["turn on the {area} lights"], slots: {domain: light}}]}
  Play: {data: [{sentences: [play music]}]}
lists:
  area: {values: [kitchen, bedroom, Xiaomi]}
"""
LIGHTS, MUSIC, NEGATION = (
    FORMAT_2 / "clips" / f"{name}.flac"
    for name in ("turn-on-the-kitchen-lights", "play-music", "dont-turn-on-the-kitchen-lights")
)


@pytest.fixture(scope="module")
def model(build_transducer_model):
    return build_transducer_model(SENTENCES)


@pytest.fixture(scope="module")
def predictor(model):
    """While it exists, each `slu test` in this process shares its loaded transducer."""
    return Predictor(model)


@pytest.fixture(scope="module")
def model_directory(model, predictor, tmp_path_factory):
    return write_model_directory(model, tmp_path_factory.mktemp("model"))


@pytest.fixture
def run_test(model_directory, tmp_path, capsys):
    def run(rows, *arguments, directory=model_directory):
        manifest = write_file(tmp_path / "m.csv", "\n".join(["path,intent,slot.area,text", *rows]))
        status = main(["test", str(directory), str(manifest), *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return run


def test_correct_answers_pass(run_test):
    status, output = run_test([f"{LIGHTS},On,kitchen,", f"{LIGHTS},On,,", f"{NEGATION},out of scope,,"])
    assert (status, output.splitlines()[0].split(":")[0]) == (0, "Only the intents of 1 recording(s) were compared")
    assert "PASSED. Of 2 command(s), 2 correct" in output


def test_wrong_slot_text_or_accepted_non_command_fails(run_test):
    rows = [f"{LIGHTS},On,bedroom,", f"{LIGHTS},On,,turn on the bedroom lights", f"{LIGHTS},out_of_scope,,"]
    status, output = run_test([*rows, f"{LIGHTS},On,garage,"], "--min-answered", 0)
    assert (status, output.count(f"WRONG {LIGHTS} (m.csv row"), output.count("transcript: 'Turn on")) == (1, 4, 4)


@pytest.mark.parametrize(("arguments", "expected_status"), [([], 1), (["--min-answered", 0.5], 0)])
def test_refusal_counts_against_min_answered(run_test, tmp_path, arguments, expected_status):
    context = write_file(tmp_path / "context.json", '{"intents": ["On"]}')
    status, output = run_test([f"{LIGHTS},On,kitchen,", f"{MUSIC},Play,,"], "--context", context, *arguments)
    assert (status, f"REFUSED {MUSIC}" in output, "detail: the context" in output) == (expected_status, True, True)


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (["missing.wav,out_of_scope,,", "m.csv,out_of_scope,,"], [], "m.csv row 3"),
        ([f"{MUSIC},Pause,,"], [], "the model has no intent 'Pause'"),
        ([], [], "there are no recordings"),
        ([f"{MUSIC},Play,,"], ["--min-answered", 90], "between 0 and 1"),
    ],
)
def test_bad_input_is_an_error(run_test, rows, arguments, message):
    status, output = run_test(rows, *arguments)
    assert (status, message in output, "PASSED" in output) == (2, True, False)


def test_text_is_parsed_with_lists_of_context(run_test, tmp_path):
    context = write_file(tmp_path / "context.json", '{"lists": {"area": [{"in": "kitchen", "out": "k"}, "shed"]}}')
    rows = [f"{LIGHTS},On,,turn on kitchen lights", f"{LIGHTS},On,,turn on the shed lights"]
    assert "1 correct (50.0%; 100.0% required), 1 wrong" in run_test(rows, "--context", context)[1]


def test_text_that_is_no_sentence_is_compared_with_answer(run_test):
    rows = [f"{LIGHTS},On,,yeah turn on the kitchen lights", f"{LIGHTS},On,,turn on the garage lights"]
    assert "1 correct (50.0%; 100.0% required), 1 wrong" in run_test(rows)[1]


def test_classifier_is_compared_by_intent(run_test):
    status, output = run_test([f"{MUSIC},=play $5$,x,"], "--threshold", 0, directory=FORMAT_2 / "classifier")
    assert (status, "a classifier gives no slots" in output) == (0, True)


def test_lexicon_rescues_name(model, predictor, transducer_cache, tmp_path):
    sources = read_sources([write_file(tmp_path / "s.yaml", SENTENCES)], tmp_path, False)
    grammar = sources.apply_lexicon(write_file(tmp_path / "l.yaml", "Xiaomi: [show me]")).grammar
    respelled = add_transducer(model, grammar, transducer_cache)
    audio = encode_audio(build_stream(0.2, synthesize_speech(transducer_cache, "turn on the show me lights"), 0.2))
    assert predictor.predict(audio).abstained
    prediction = Predictor(respelled).predict(audio)
    assert (prediction.text, prediction.slots["area"]) == ("turn on the Xiaomi lights", "Xiaomi")


def test_offline_alphabet_is_that_of_tokenizer():
    tokens = json.loads(download_files([TOKENIZER])[0].read_bytes())["model"]["vocab"]
    assert set(fold_text("".join(tokens))) == TRANSDUCER_ALPHABET
