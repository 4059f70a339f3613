"""PocketSphinx, constrained to the same grammar as one of our models."""

from collections.abc import Sequence

from benchmarks.systems import System, SystemOutput, read_pcm
from slu.runtime.grammar.automaton import Automaton

MISSING_PRONUNCIATIONS = {
    "americano": "AH M EH R IH K AA N OW",
    "ecobee": "IY K OW B IY",
    "zorblax": "Z AO R B L AE K S",
}
FINAL_STATE, START_STATE = 0, 1


def create_pocketsphinx_system(automaton: Automaton, use_lattice: bool) -> System:
    """Return a system that uses one decoder for all clips, with whole-utterance normalization.

    Lattice search, which is PocketSphinx's default, lets it reject some clips and costs accuracy.
    """
    from pocketsphinx import Decoder

    decoder = Decoder(lm=None, loglevel="FATAL", bestpath=use_lattice)
    for word, phonemes in MISSING_PRONUNCIATIONS.items():
        if not decoder.lookup_word(word):
            decoder.add_word(word, phonemes, update=False)
    decoder.add_fsg("commands", decoder.create_fsg("commands", START_STATE, FINAL_STATE, _determinize(automaton)))
    decoder.activate_search("commands")

    def recognize_wav(wav: bytes) -> SystemOutput:
        decoder.start_utt()
        decoder.process_raw(read_pcm(wav), full_utt=True)
        decoder.end_utt()
        hypothesis = decoder.hyp()
        parses = automaton.parse(hypothesis.hypstr.split()) if hypothesis else []
        return (parses[0].command, True) if parses else (None, False)

    return lambda wavs: list(map(recognize_wav, wavs))


def _determinize(automaton: Automaton) -> Sequence[tuple]:
    """Return the transitions of `automaton` after subset construction, the form that PocketSphinx searches fastest.

    A transition is (source, target, probability, word), and has no word if its target is `FINAL_STATE`.
    """
    state_by_subset: dict[frozenset, int] = {}
    transitions: list[tuple] = []
    queue = [automaton.start()]
    for source, paths in enumerate(queue, START_STATE):  # The loop appends to `queue`.
        if automaton.get_parses(paths):
            transitions.append((source, FINAL_STATE, 1.0))
        for word in sorted({word for path in paths for word in automaton.get_arcs_by_label(path.state)} - {""}):
            next_paths = automaton.step(paths, word)
            subset = frozenset(
                (path.state, path.caller)
                for path in next_paths
                if path.state in automaton.ends or any(automaton.get_arcs_by_label(path.state))
            )
            if subset not in state_by_subset:
                queue.append(next_paths)
                state_by_subset[subset] = len(queue)
            transitions.append((source, state_by_subset[subset], 1.0, word))
    return transitions
