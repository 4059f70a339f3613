"""The page of `slu serve` in Chromium, whose fake microphone plays synthetic speech."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from slu.runtime.context import Context
from slu.serving.web.sentences import SentenceParser
from tests.helpers import encode_audio, write_file
from tests.live import build_stream, synthesize_speech
from tests.logs import add_utterance, build_abstention
from tests.sentence_model import GRAMMAR_YAML
from tests.web_server import TIMEOUT_SECONDS, serve_model

pytestmark = pytest.mark.xdist_group("transducer")

CHROMIUM_PATH = shutil.which("chromium") or shutil.which("google-chrome")
CHROMIUM_FLAGS = [
    *"--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update".split(),
    *"--disable-sync --use-fake-ui-for-media-stream --use-fake-device-for-media-stream".split(),
]
MARKUP_TRANSCRIPT = '<img src="x" onerror="document.title=1">'


@contextmanager
def open_page(microphone_path):
    with sync_playwright() as playwright:
        flags = [*CHROMIUM_FLAGS, f"--use-file-for-fake-audio-capture={microphone_path}"]
        with playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=flags) as browser:
            yield browser.new_page(viewport={"width": 360, "height": 740})


@pytest.mark.skipif(not CHROMIUM_PATH, reason="needs Chromium")
def test_page_recognizes_microphone_and_reviews_log(build_transducer_model, cache_directory, tmp_path):
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    speech = synthesize_speech(cache_directory, "set a timer for five minutes")
    # The file loops, so a busy machine that misses the start of the speech hears it again.
    microphone_path = write_file(tmp_path / "microphone.wav", encode_audio(build_stream(1.0, speech, 3.0)))
    with (
        serve_model(build_transducer_model(GRAMMAR_YAML), tmp_path / "log") as client,
        open_page(microphone_path) as page,
    ):
        markup_row = add_utterance(client.log, 0, build_abstention(MARKUP_TRANSCRIPT))
        missed_row = add_utterance(client.log, 1, build_abstention("Kill the lights."))
        origin, errors, urls = f"http://127.0.0.1:{client.port}", [], []
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(origin)

        page.get_by_role("button", name="Start listening").click()
        answer = page.locator(".answer", has_text="minutes: 5").last
        expect(answer).to_contain_text("Timerminutes: 5confidence")
        page.get_by_role("button", name="Stop listening").click()
        expect(answer.locator(".transcript")).to_contain_text("a timer for")

        page.reload()
        answered_item = page.locator(".utterance", has_text="minutes: 5").last
        answered_item.get_by_role("button", name="Play").click()
        page.get_by_label("Label as speaker").fill("Ana")
        answered_item.get_by_role("button", name="Confirm").click()
        expect(answered_item).to_contain_text("Confirmed")

        page.locator("#wordings").get_by_role("button", name="Kill the lights.").click()
        expect(page.locator(".utterance")).to_have_count(1)
        page.get_by_role("button", name="Correct").click()
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("No sentence of the grammar matches")
        dialog.get_by_label("Sentence").fill("turn off the kitchen l")
        dialog.get_by_role("button", name="lights").click()
        expect(dialog).to_contain_text("power: false")
        dialog.get_by_role("button", name="Save").click()
        expect(page.locator(".utterance")).to_contain_text("Corrected")

        page.get_by_label("Search").fill("onerror")
        expect(page.locator(".utterance .transcript")).to_have_text([MARKUP_TRANSCRIPT])
        assert page.locator("main img").count() == 0
        assert page.locator("html").evaluate("element => element.scrollWidth <= element.clientWidth")
        page.get_by_role("button", name="Delete").click()
        expect(page.get_by_text("No utterance matches.")).to_be_visible()

        assert not errors
        assert all(url.startswith(origin) for url in urls)
        rows = client.log.read_rows()
    assert markup_row.id not in [row.id for row in rows]
    assert rows[0].id == missed_row.id
    assert [(row.label_source, row.intent, row.slots, row.speaker) for row in rows if row.is_reviewed] == [
        ("corrected", "Switch", '{"power": false, "room": "kitchen"}', "Ana"),
        ("confirmed", "Timer", '{"minutes": 5}', "Ana"),
    ]


def test_correction_parses_wildcards_and_context_lists(build_transducer_model):
    model = build_transducer_model("""
intents: {Play: {data: [{sentences: ["play {song} in the {room}"]}]}}
lists: {song: {wildcard: true}, room: {values: [kitchen]}}
""")
    parser = SentenceParser.from_model(model, Context(lists={"room": ["attic"]}))
    (parse,) = parser.parse_text("Play Blue Moon in the attic.")
    assert dict(parse.command.slots) == {"song": "Blue Moon", "room": "attic"}
    assert not parser.parse_text("Play Blue Moon in the kitchen.")
    assert parser.examples == {"Play": ["play {any words} in the attic"]}
