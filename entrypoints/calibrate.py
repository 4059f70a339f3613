"""The `calibrate` entry point of MLproject."""

import sys

from slu.cli import main

sys.exit(main(["calibrate", *sys.argv[1:]]))
