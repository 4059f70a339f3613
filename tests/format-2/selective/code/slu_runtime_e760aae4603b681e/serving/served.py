"""The model in use, which another thread may replace."""

import sys

from tqdm import tqdm

from ..runtime.stored import StoredModel
from .predictor import Predictor


class Served:
    def __init__(self, model: StoredModel) -> None:
        self.predictor = Predictor(model)


def say(message: str) -> None:
    """To standard error, above any meter or progress bar."""
    tqdm.write(f"slu: {message}", sys.stderr)
