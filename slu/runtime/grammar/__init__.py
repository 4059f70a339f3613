"""The compiled grammar: a word automaton whose paths carry intents and slot values."""
