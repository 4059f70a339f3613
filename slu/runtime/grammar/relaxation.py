"""The relaxed arcs, with which a speaker may delete articles or insert fillers."""

from collections.abc import Sequence
from dataclasses import dataclass

from .automaton import START_STATE, Arc, Automaton, ListEntry
from .builder import AutomatonBuilder

LETTER_NAMES = frozenset("bcdefgh")  # As an alternative to one of these, "a" is a letter and not an article.


@dataclass(frozen=True)
class OptionalWords:
    """A language's articles, and its fillers by position: at any word boundary, at the start, and at the end.

    Each filler is its normalized words, joined by spaces.
    """

    articles: Sequence[str] = ()
    fillers: Sequence[str] = ()
    leading_fillers: Sequence[str] = ()
    trailing_fillers: Sequence[str] = ()

    def exclude_commands(self, automaton: Automaton) -> "OptionalWords":
        """Return a copy without the fillers that are commands, since two commands would otherwise parse as one."""
        start_paths = automaton.start()

        def is_command(filler: str) -> bool:
            paths = start_paths
            for word in filler.split():
                paths = automaton.step(paths, word)
            return any(not parse.relaxed_arc_count for parse in automaton.get_parses(paths))

        groups = self.fillers, self.leading_fillers, self.trailing_fillers
        return OptionalWords(self.articles, *([text for text in group if not is_command(text)] for group in groups))


def add_relaxed_arcs(builder: AutomatonBuilder, optional_words: OptionalWords) -> None:
    """Add the arcs that delete articles and insert fillers.

    If they make a sentence ambiguous, the parse with fewer relaxed arcs has priority. On a tie, the model abstains.
    """
    if not builder.ends:
        return
    sentence_states = {START_STATE}
    articles = frozenset(optional_words.articles)
    for state, state_arcs in enumerate(builder.arcs):
        if state in sentence_states:
            sentence_states.update([arc.target for arc in state_arcs])
        article_arcs = [arc for arc in state_arcs if arc.input_label in articles]
        if article_arcs and not any(arc.input_label in LETTER_NAMES for arc in state_arcs):
            state_arcs += [
                arc._replace(input_label="", is_relaxed=True)
                for arc in article_arcs
                if _is_deletable_article(builder, arc)
            ]
    for states, fillers in (
        (sentence_states, optional_words.fillers),
        ([START_STATE], optional_words.leading_fillers),
        (builder.ends, optional_words.trailing_fillers),
    ):
        if fillers:
            root = builder.add_list(ListEntry(text.split(), "", text) for text in fillers)
            for state in states:
                builder.arcs[state].append(Arc(state, "", "", root, "", True))


def _is_deletable_article(builder: AutomatonBuilder, article_arc: Arc) -> bool:
    """Return whether the word of `article_arc` functions as an article.

    A word that can end a sentence or a list entry does not. Nor does the "a" of "a hundred": if it were deletable,
    "two hundred" could be recognized as "to hundred".
    """
    next_arcs = builder.arcs[article_arc.target]
    is_last_word = article_arc.target in builder.ends or any(arc.target in builder.values for arc in next_arcs)
    return not is_last_word and not any(arc.input_label in ("hundred", "thousand") for arc in next_arcs)
