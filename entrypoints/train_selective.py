"""The `train_selective` entry point of MLproject."""

import sys

from slu.cli import main

sys.exit(main(["train-selective", *sys.argv[1:]]))
