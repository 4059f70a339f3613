"""Sentence templates: parsing, validation, and compilation to an automaton."""
