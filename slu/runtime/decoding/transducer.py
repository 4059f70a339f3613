"""Running a token-and-duration transducer: its encoder once for a clip, and its other two networks on demand."""

import json
from collections.abc import Sequence
from pathlib import Path
from threading import Semaphore, local
from typing import NamedTuple

import numpy as np

from ..onnx_model import create_session, get_run_options
from ..parallel import CPU_COUNT
from ..types import Floats, Waveform
from .spelling import fold_text

ENCODER_FILE, ENCODER_WEIGHTS_FILE = "transducer_encoder.onnx", "transducer_encoder_weights.bin"
PREDICTOR_FILE, JOINT_FILE = "transducer_predictor.onnx", "transducer_joint.onnx"
TOKENS_FILE = "transducer_tokens.json"
TRANSDUCER_FILES = (ENCODER_FILE, ENCODER_WEIGHTS_FILE, PREDICTOR_FILE, JOINT_FILE, TOKENS_FILE)

MAX_CACHED_DISTRIBUTIONS = 600  # for one clip, at 32 kB each


class TokenTrie:
    """The `tokens` whose folded text ends at this node, and its `children` by letter. The root has the punctuation."""

    __slots__ = ("children", "tokens")

    def __init__(self) -> None:
        self.children: dict[str, TokenTrie] = {}
        self.tokens: list[int] = []


def build_token_trie(tokens: Sequence[str]) -> TokenTrie:
    """Return the trie of `tokens`, without the control tokens, whose text is empty."""
    root = TokenTrie()
    for index, text in enumerate(tokens):
        node = root
        for letter in fold_text(text):
            node = node.children.setdefault(letter, TokenTrie())
        if text:
            node.tokens.append(index)
    return root


class Transducer:
    """The loaded networks. It is thread-safe, and models with the same files can share it."""

    def __init__(self, directory: Path) -> None:
        self._encoder = create_session(directory / ENCODER_FILE, use_all_cores=True)
        self.predictor, self.joint = (create_session(directory / name) for name in (PREDICTOR_FILE, JOINT_FILE))
        self.tokens: list[str] = json.loads((directory / TOKENS_FILE).read_bytes())
        self._last_run, self._run_slots = local(), Semaphore(CPU_COUNT)
        self.blank, self.token_trie = len(self.tokens) - 1, build_token_trie(self.tokens)

    def encode(self, waveform: Waveform) -> Floats:
        """Return the encoder's output (frames, channels). Models that hear the same clip in turn share one run."""
        last = self._last_run
        if not np.array_equal(getattr(last, "waveform", ()), waveform):
            # Memory is bounded by the number of concurrent runs, and more would only share the same cores.
            with self._run_slots:
                last.frames = self._encoder.run(None, {"waveform": waveform}, get_run_options(len(waveform)))[0]
            last.waveform = waveform
        return np.asarray(last.frames)


class TokenSequence:
    """`token` after those of `parent`, with the prediction network's output and state once they are needed."""

    __slots__ = ("parent", "prediction", "state", "token")

    def __init__(self, token: int, parent: "TokenSequence | None") -> None:
        self.token, self.parent = token, parent
        self.prediction: Floats | None = None
        self.state: Floats | None = None

    def to_list(self) -> list[int]:
        tokens, node = [], self
        while node.parent:
            tokens.append(node.token)
            node = node.parent
        return tokens[::-1]


class Distribution(NamedTuple):
    """The log-probabilities of the next token, and of each duration in frames."""

    tokens: Floats
    durations: list[float]


class LatticePosition(NamedTuple):
    """The tokens so far, and the next frame to read."""

    sequence: TokenSequence
    frame: int


class Lattice:
    """One clip's network outputs by token sequence and frame. Every search of the clip shares them."""

    def __init__(self, transducer: Transducer, frames: Floats) -> None:
        self.transducer, self.frames, self.root = transducer, frames, TokenSequence(transducer.blank, None)
        self._initial_state = np.zeros(transducer.predictor.get_inputs()[1].shape[1], np.float32)
        self._sequences: dict[tuple[TokenSequence, int], TokenSequence] = {}
        self._distributions: dict[tuple[TokenSequence, int], Distribution] = {}

    def skip_to(self, position: LatticePosition) -> "Lattice":
        """Return the lattice of the frames from `position` on, whose root continues that position's tokens."""
        self._predict([position.sequence])
        lattice = Lattice(self.transducer, self.frames[position.frame :])
        lattice.root.prediction, lattice.root.state = position.sequence.prediction, position.sequence.state
        return lattice

    def append_token(self, sequence: TokenSequence, token: int) -> TokenSequence:
        key = sequence, token
        return self._sequences.get(key) or self._sequences.setdefault(key, TokenSequence(token, sequence))

    def get_distributions(self, sequences: Sequence[TokenSequence], frame: int) -> list[Distribution]:
        """Return the distribution after each of `sequences` at `frame`, computing those that are new in one batch."""
        distributions = {sequence: self._distributions.get((sequence, frame)) for sequence in sequences}
        if pending := [sequence for sequence, distribution in distributions.items() if distribution is None]:
            self._predict([sequence for sequence in pending if sequence.prediction is None])
            predictions = np.array([sequence.prediction for sequence in pending])
            tokens, durations = self.transducer.joint.run(
                None, {"frame": self.frames[frame], "prediction": predictions}
            )
            for sequence, token_row, duration_row in zip(pending, tokens, durations.tolist(), strict=True):
                distributions[sequence] = computed = Distribution(token_row, duration_row)
                if len(self._distributions) < MAX_CACHED_DISTRIBUTIONS:
                    self._distributions[sequence, frame] = computed
        return [distribution for sequence in sequences if (distribution := distributions[sequence])]

    def to_text(self, tokens: Sequence[int]) -> str:
        return "".join(self.transducer.tokens[token] for token in tokens).strip()

    def _predict(self, sequences: Sequence[TokenSequence]) -> None:
        if not sequences:
            return
        states = [sequence.parent.state if sequence.parent else self._initial_state for sequence in sequences]
        inputs = {"tokens": np.array([sequence.token for sequence in sequences], np.int64), "state": np.array(states)}
        for sequence, prediction, state in zip(sequences, *self.transducer.predictor.run(None, inputs), strict=True):
            sequence.prediction, sequence.state = prediction, state
