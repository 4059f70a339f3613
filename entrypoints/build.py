"""The `build` entry point of MLproject."""

import sys

from slu.cli import main

sys.exit(main(["build", *sys.argv[1:]]))
