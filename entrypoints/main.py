"""The `main` entry point of MLproject."""

import sys

from slu.cli import main

sys.exit(main(["main", *sys.argv[1:]]))
