"""Text-to-speech prompts, voices and the synthesis cache."""

import pytest

from slu.augmentation.non_commands import remove_command_matches
from slu.data.clips import ClipKind, Split
from slu.grammar.loading import build_grammar, read_grammar
from slu.grammar.pronunciation import get_espeak_language, phonemize_word
from slu.runtime.errors import UserError
from slu.tts.default_voices import PIPER_VOICES, get_default_voices
from slu.tts.prompts import build_command_prompts
from slu.tts.synthesis import TtsPrompt, synthesize_prompts
from slu.tts.voices import get_voice_language, list_voice_files, load_voices
from tests.helpers import HOUSEHOLD_YAML, build_clip, write_file

NEW_INTENT_YAML = "  Door:\n    data:\n      - sentences: [open the front door]\n"
GO_STOP_GRAMMAR = build_grammar({"go": ["go"], "stop": ["stop"]}, "en")


def test_non_commands_exclude_clips_that_match_a_command():
    texts = ["know", "write", "seven", "lamp", "table", "turn on the lamp for me", "there is no milk left today"]
    clips = [build_clip(text, None, kind=ClipKind.WORD, text=text, transcript=text) for text in texts]
    remaining_clips = remove_command_matches(clips, ["no", "right", "7", "turn on the lamp"])
    assert [remaining.text for remaining in remaining_clips] == ["table", "there is no milk left today"]


def test_every_prompt_is_labeled_with_its_parse():
    grammar = read_grammar([HOUSEHOLD_YAML], "en", [])
    prompts = build_command_prompts(grammar, load_voices(["espeak"]), max_prompts=600)
    for prompt in prompts:
        assert [parse.command for parse in grammar.parse(prompt.spoken_text)] == (
            [prompt.command] if prompt.command else []
        )
    assert 0.15 < sum(prompt.kind is ClipKind.HARD_NEGATIVE for prompt in prompts) / len(prompts) < 0.25
    assert all(
        {prompt.command.intent for prompt in prompts if prompt.command and prompt.split is split}
        == set(grammar.intents)
        for split in Split
    )


@pytest.mark.parametrize(
    ("old_text", "new_text"),
    [("      - kitchen\n", "      - pantry\n      - kitchen\n"), ("intents:\n", f"intents:\n{NEW_INTENT_YAML}")],
)
def test_template_edit_changes_few_prompts(tmp_path, old_text, new_text):
    edited_file = write_file(tmp_path / "edited.yaml", HOUSEHOLD_YAML.read_text().replace(old_text, new_text))
    original_keys, edited_keys = (
        {
            prompt.cache_key
            for prompt in build_command_prompts(read_grammar([file], "en", []), load_voices(["espeak"]), None)
        }
        for file in (HOUSEHOLD_YAML, edited_file)
    )
    assert 0 < len(edited_keys - original_keys) < 0.15 * len(edited_keys)


def test_synthesis_runs_only_for_uncached_prompts_and_corrupt_shards(tmp_path):
    prompts = build_command_prompts(GO_STOP_GRAMMAR, load_voices(["espeak"]), max_prompts=0, include_test_split=False)
    cached_clips = synthesize_prompts(prompts[1:], tmp_path, "")
    (shard_directory,) = tmp_path.glob("speech/*/")
    assert synthesize_prompts(prompts, tmp_path, "")[1:] == cached_clips
    assert sorted(len(file.read_text().split()) for file in tmp_path.glob("speech/*/keys.txt")) == [1, len(prompts) - 1]
    write_file(shard_directory / "arrays.bin", b"cut")
    assert [len(clip.read()) for clip in synthesize_prompts(prompts, tmp_path, "")[1:]] == [
        round(cached_clip.seconds * 16_000) for cached_clip in cached_clips
    ]


def test_last_voice_appears_only_in_the_test_split():
    prompts = build_command_prompts(GO_STOP_GRAMMAR, load_voices(get_default_voices("en")), None)
    assert {prompt.voice.name for prompt in prompts if prompt.split is Split.TEST} == {"en_GB-cori-high"}
    assert "en_GB-cori-high" not in {prompt.voice.name for prompt in prompts if prompt.split is not Split.TEST}


def test_espeak_alone_holds_out_speakers_for_the_test_split():
    prompts = build_command_prompts(GO_STOP_GRAMMAR, load_voices(["espeak"]), None)
    test_variants, training_variants = (
        {prompt.speaker.partition("+")[2] for prompt in prompts if (prompt.split is Split.TEST) == is_test}
        for is_test in (True, False)
    )
    assert len(test_variants) > 3
    assert test_variants.isdisjoint(training_variants)


def test_language_selects_its_default_voices():
    assert (get_default_voices("de-CH")[0], get_default_voices("sw")) == ("de_DE-thorsten-medium", ("espeak",))
    for language, names in PIPER_VOICES.items():
        assert {get_voice_language([name]) for name in names} == {language}
        assert all(len(list_voice_files(name)) == 2 for name in names)
    assert [get_espeak_language(name) for name in ("en-GB", "pt_BR", "de-CH")] == ["en-us", "pt-br", "de"]
    with pytest.raises(UserError, match="cannot speak 'klingon'"):
        get_espeak_language("klingon")


def test_phonemization_keeps_contrastive_marks():
    assert phonemize_word("beau", "fr") != phonemize_word("bon", "fr")
    assert phonemize_word("two", "en-us") == phonemize_word("too", "en-us")


def test_synthesis_is_identical_in_two_empty_caches(tmp_path):
    prompts = build_command_prompts(
        build_grammar({"go": ["go"]}, "en"), load_voices(get_default_voices("en")[:1]), max_prompts=0
    )
    first_waveforms, second_waveforms = (
        [clip.read().tobytes() for clip in synthesize_prompts(prompts, tmp_path / name, "")] for name in "ab"
    )
    assert first_waveforms == second_waveforms
    assert len(set(first_waveforms)) == len(prompts)


def test_invalid_voice_error_names_the_voice(tmp_path):
    write_file(tmp_path / "mine.onnx.json", "<html>")
    with pytest.raises(UserError, match=r"mine\.onnx\.json is not a valid Piper voice"):
        load_voices([str(write_file(tmp_path / "mine.onnx", ""))])
    with pytest.raises(OSError, match="has no voice 'nobody'"):
        synthesize_prompts(
            [TtsPrompt("go", "go", load_voices([]).espeak, "nobody", ClipKind.WORD, Split.TRAIN)], tmp_path, ""
        )
    with pytest.raises(UserError, match="'siri' is neither"):
        load_voices(["siri"])
