"""The `evaluate_noise` entry point of MLproject."""

import sys

from slu.cli import main

sys.exit(main(["evaluate-noise", *sys.argv[1:]]))
