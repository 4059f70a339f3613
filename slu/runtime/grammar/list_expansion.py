"""Expansion of a slot list's values, or of a range's numbers, to their spoken forms."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from hassil import Expression

from .automaton import ListEntry, Words
from .builder import StepCounter
from .command import SlotValue, normalize_value
from .list_reading import ListDefinition, ListValue, NumberRange, Wildcard
from .lists import ExpandedList, ValueContext
from .normalization import verbalize_number
from .patterns import ExpansionSize, ValueExpander, parse_template

MAX_RANGE_SIZE = 10_001
MAX_NUMBER_DIGITS = 12
MAX_VALUE_EXPANSIONS = 1000
MAX_VALUE_CHARACTERS = 1000
# Costs in build steps. Verbalizing a number and parsing a template are slow.
STEPS_PER_NUMBER = 20
STEPS_PER_EXPANSION = 5
CHARACTERS_PER_STEP = 4


@dataclass
class ListExpander:
    """`normalize_words` returns the spoken words of a text. Invalid values are omitted, and appended to `errors`.

    With `skips_unspoken_names`, a literal value that has an `out` and no words, such as an emoji, is not an error.
    """

    language: str
    normalize_words: Callable[[str], Sequence[str]]
    counter: StepCounter
    errors: list[str]
    notices: list[str] = field(default_factory=list)
    skips_unspoken_names: bool = False

    def expand_list(self, definition: ListDefinition, rules: Mapping[str, str]) -> ExpandedList:
        if isinstance(definition, Wildcard):
            return ExpandedList(is_wildcard=True)
        if isinstance(definition, NumberRange):
            return ExpandedList.from_entries(list(self._expand_range(definition)))
        return self._expand_values(definition, ValueExpander(rules))

    def _expand_range(self, number_range: NumberRange) -> Iterator[ListEntry]:
        first, last, step = number_range.first, number_range.last, number_range.step
        if first > last or step < 1:
            self.errors.append(
                f"{number_range.location}: a range must be ascending, with a step of at least 1, "
                f"got {first} to {last} with step {step}"
            )
            return
        number_count = ((last - first) // step + 1) * number_range.denominator
        if number_count > MAX_RANGE_SIZE or max(-first, last) >= 10**MAX_NUMBER_DIGITS:
            self.errors.append(
                f"{number_range.location}: the range {first} to {last} exceeds the limit of {MAX_RANGE_SIZE:,} numbers "
                f"of up to {MAX_NUMBER_DIGITS} digits; increase its step, or use one slot for each digit"
            )
            return
        self.counter.count_steps(number_count * STEPS_PER_NUMBER)
        for integer in range(first, last + 1, step):
            for numerator in range(number_range.denominator):
                number = _simplify_number(integer + numerator / number_range.denominator)
                spoken_forms = verbalize_number(str(number), self.language)
                text = str(number) if number_range.allows_digits else " ".join(spoken_forms[0])
                value = _simplify_number(number * number_range.multiplier)
                for words in spoken_forms:
                    yield ListEntry(tuple(self.normalize_words(" ".join(words))), text, value)

    def _expand_values(self, list_values: Sequence[ListValue], expander: ValueExpander) -> ExpandedList:
        measured_values = []  # All are measured before any is expanded, so that an oversized list fails quickly.
        for list_value in list_values:
            try:
                measured_values.append((list_value, self._parse_value(list_value, expander)))
            except ValueError as error:
                self.errors.append(f"{list_value.location}: {error}")
        entries: list[ListEntry] = []
        context_indices: list[int] = []
        contexts: dict[str, tuple[int, ValueContext]] = {}
        first_definitions: dict[tuple[Words, int], tuple[SlotValue, str]] = {}
        for list_value, expression in measured_values:
            location, output = list_value.location, list_value.output
            texts = [list_value.text] if expression is None else expander.expand_expression(expression)
            texts_by_words = {tuple(self.normalize_words(text)): text for text in texts}
            texts_by_words.pop((), None)
            if not texts_by_words and not (self.skips_unspoken_names and list_value.is_literal and output is not None):
                self.errors.append(f"{location}: the value has no words")
            index, _ = contexts.setdefault(repr(list_value.context), (len(contexts), list_value.context))
            for words, text in texts_by_words.items():
                value = text if output is None else output
                if (words, index) not in first_definitions:
                    first_definitions[words, index] = value, location
                    entries.append(ListEntry(words, text, value))
                    context_indices.append(index)
                    continue
                first_value, first_location = first_definitions[words, index]
                if normalize_value(first_value) != normalize_value(value):
                    self.notices.append(
                        f"{location}: {text!r} has two meanings, and {first_value!r} at {first_location} "
                        f"wins over {value!r}"
                    )
        return ExpandedList(entries, context_indices, [context for _, context in contexts.values()])

    def _parse_value(self, list_value: ListValue, expander: ValueExpander) -> Expression | None:
        """Return the expression of `list_value`, or None if it is literal. Raise `ValueError` beyond a limit."""
        if list_value.is_literal:
            expression, size = None, ExpansionSize(1, len(list_value.text))
        else:
            self.counter.count_steps(len(list_value.text))
            expression = parse_template(list_value.text)
            size = expander.measure_expression(expression)
        if size.expansion_count > MAX_VALUE_EXPANSIONS:
            raise ValueError(f"the value has more expansions than the limit of {MAX_VALUE_EXPANSIONS:,}")
        if size.max_length > MAX_VALUE_CHARACTERS:
            raise ValueError(f"the value is longer than the limit of {MAX_VALUE_CHARACTERS:,} characters")
        self.counter.count_steps(size.expansion_count * (STEPS_PER_EXPANSION + size.max_length // CHARACTERS_PER_STEP))
        return expression


def _simplify_number(number: float) -> int | float:
    """Return `number` without floating-point error, and as an int if it has no fraction."""
    number = round(number, 9)
    return int(number) if number == int(number) else number
