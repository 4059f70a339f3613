"""Transcripts for recordings that have only a label: the most likely expansion of that command."""

from dataclasses import replace
from itertools import batched
from pathlib import Path

from tqdm import tqdm

from slu.augmentation.corpus import Corpus
from slu.data.clips import Clip, Split
from slu.grammar.expansions import Words, expand_command
from slu.grammar.loading import Grammar
from slu.models.front_end import FrontEnd
from slu.models.whisper import TINY
from slu.models.whisper_decoder import build_rescorer
from slu.runtime.decoding.rescoring import AttentionRescorer
from slu.runtime.parallel import parallel_map

SENTENCES_PER_BATCH = 24


def add_transcripts(corpus: Corpus, grammar: Grammar, cache_directory: Path) -> Corpus:
    """Return `corpus` with a transcript for each training and tuning command that `grammar` can express.

    Whisper's decoder chooses among several expansions. In a language that it does not support, the shortest is used.
    """
    untranscribed_clips = [
        clip for split in (Split.TRAIN, Split.TUNE) for clip in corpus.get_commands(split) if clip.transcript is None
    ]
    commands = {clip.command for clip in untranscribed_clips if clip.command}
    expansions = {command: expand_command(grammar.strict, command) for command in commands}
    candidates = {
        clip: expansions[clip.command] for clip in untranscribed_clips if clip.command and expansions[clip.command]
    }
    transcripts = {clip: sentences[0] for clip, sentences in candidates.items()}
    ambiguous_clips = [clip for clip, sentences in candidates.items() if len(sentences) > 1]
    if ambiguous_clips and (graph_and_vocabulary := build_rescorer(grammar, TINY, "int8", cache_directory)):
        rescorer, front_end = AttentionRescorer(*graph_and_vocabulary), FrontEnd("whisper", "int8", cache_directory)

        def select_transcript(clip: Clip) -> Words:
            features, sentences = front_end(clip.read()), sorted(candidates[clip])
            log_probabilities = [
                score.log_probability
                for batch in batched(sentences, SENTENCES_PER_BATCH, strict=False)
                for score in rescorer.score_sentences(features, batch)
            ]
            return sentences[log_probabilities.index(max(log_probabilities))]

        selections = parallel_map(select_transcript, ambiguous_clips)
        progress = tqdm(selections, "Choosing transcripts", len(ambiguous_clips), unit="clip")
        transcripts |= zip(ambiguous_clips, progress, strict=True)
    clips = [
        replace(clip, transcript=grammar.to_written_form(transcripts[clip])) if clip in transcripts else clip
        for clip in corpus.clips
    ]
    return replace(corpus, clips=clips)
