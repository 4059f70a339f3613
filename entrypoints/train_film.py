"""The `train_film` entry point of MLproject."""

import sys

from slu.cli import main

sys.exit(main(["train-film", *sys.argv[1:]]))
