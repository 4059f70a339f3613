"""This model without MLflow. Run it with --help, or import `load` and `Listener` from it."""

import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
sys.path.append(str(FOLDER / "code"))

if __name__ == "__main__":
    from slu_runtime_e760aae4603b681e.serving.commands import on_device

    sys.exit(on_device(FOLDER))

from slu_runtime_e760aae4603b681e.serving.listener import Listener
from slu_runtime_e760aae4603b681e.serving.predictor import Predictor, StoredModel


def load() -> Predictor:
    return Predictor(StoredModel.read(FOLDER))
