"""The intents and slot values that a model most often misrecognizes or rejects."""

import json
from collections.abc import Iterator

import pandas as pd

from slu.evaluation.gate import WRONG_ANSWER_COST
from slu.runtime.grammar.command import normalize_value

MIN_DISPUTED_CLIPS = 3
SHRINKAGE_CLIPS = 4
MIN_NEAR_CHANCE_CLIPS = 10
NEAR_CHANCE_MARGIN = 0.25  # of the gap between chance and 100%
MISSING_SLOT_VALUE = "nothing"


def compute_label_errors(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each true intent and slot value in `rows`, the predictions on commands, with the worst first.

    The columns `wrong`, `refused` and `misheard` are fractions of the label's trials. `misheard` counts incorrect best
    guesses, whether or not the model abstained, and `taken_for` is the most frequent of those.
    """
    labels = pd.DataFrame(_iterate_labels(rows), columns=["label", "guess", "clip", "answered"])
    is_incorrect = labels["guess"] != labels["label"]
    labels = labels.assign(wrong=is_incorrect & labels["answered"], refused=~labels["answered"], misheard=is_incorrect)
    groups = labels.groupby("label")
    table = groups[["wrong", "refused", "misheard"]].mean().assign(clips=groups["clip"].nunique())
    incorrect_guesses = labels[is_incorrect].dropna(subset="guess")  # A clip that was not scored has no guess.
    table["taken_for"] = incorrect_guesses.groupby("label")["guess"].agg(lambda guesses: guesses.mode()[0])
    # Abstentions that all labels share say nothing about any one of them.
    excess_refusals = table["refused"] - table["refused"].min()
    cost = WRONG_ANSWER_COST * table["wrong"] + table["misheard"] + excess_refusals
    # The cost of a label with few clips is shrunk toward zero.
    shrunk_cost = cost * table["clips"] / (table["clips"] + SHRINKAGE_CLIPS)
    return table.loc[shrunk_cost.sort_values(ascending=False, kind="stable").index].reset_index()


def find_disputed_labels(rows: pd.DataFrame) -> list[str]:
    """Return a message for each label that most of the model's answers disagree with."""
    table = compute_label_errors(rows[rows["answered"]])
    is_disputed = (table["wrong"] > 0.5) & (table["wrong"] * table["clips"] >= MIN_DISPUTED_CLIPS)
    return [
        f"{row.wrong:.0%} of the {row.clips} answered clips labelled {row.label!r} were heard as something else, "
        f"mostly {row.taken_for!r}"
        for row in table[is_disputed].itertuples()
    ]


def is_near_chance(rows: pd.DataFrame, intent_count: int) -> bool:
    """Return whether a model with `intent_count` intents is little better than a uniform or a constant guess.

    Only clean clips count. The second test leaves out the most frequent command, which a constant guess gets right.
    """
    clean_rows = rows[rows["snr_db"].isna()]
    commands = clean_rows.groupby(["intent", "slots"]).ngroup()
    if (class_count := max(intent_count, commands.nunique())) < 2 or clean_rows.empty:
        return False
    chance = 1 / class_count
    tests = (
        (clean_rows, chance + NEAR_CHANCE_MARGIN * (1 - chance)),
        (clean_rows[commands != commands.mode()[0]], NEAR_CHANCE_MARGIN),
    )
    return any(
        test_rows["clip"].nunique() >= MIN_NEAR_CHANCE_CLIPS and test_rows["correct"].mean() < min_accuracy
        for test_rows, min_accuracy in tests
    )


def _iterate_labels(rows: pd.DataFrame) -> Iterator[tuple[str, str, str, bool]]:
    """Yield (true label, predicted label, clip, answered) for the intent and for each slot of every row."""
    for row in rows.itertuples():
        yield row.intent, row.best_guess, row.clip, row.answered
        guessed_slots = {} if pd.isna(row.guessed_slots) else json.loads(row.guessed_slots)
        predicted_slots = {slot.casefold(): value for slot, value in guessed_slots.items()}
        for slot, value in json.loads(row.slots).items():
            predicted_value = predicted_slots.get(slot.casefold(), MISSING_SLOT_VALUE)
            if normalize_value(predicted_value) == normalize_value(value):
                predicted_value = value
            yield f"{slot}={value}", f"{slot}={predicted_value}", row.clip, row.answered
