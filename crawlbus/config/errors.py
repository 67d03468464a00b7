"""Mistakes in a configuration. They are gathered, so that one run names them all."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from crawlbus_shared.errors import ConfigError


class Problem(NamedTuple):
    text: str
    of_machine: bool = False  # an unset variable or a missing module: the same file may be right elsewhere


class InvalidConfigError(ConfigError):
    def __init__(self, *mistakes: Problem) -> None:
        self.mistakes = list(dict.fromkeys(mistakes))
        texts = [mistake.text for mistake in self.mistakes]
        super().__init__(texts[0] if len(texts) == 1 else "\n  ".join([f"{len(texts)} mistakes:", *texts]))


class ProblemList:
    def __init__(self) -> None:
        self.found: list[Problem] = []

    def add(self, error: InvalidConfigError) -> None:
        self.found += error.mistakes

    @contextmanager
    def gathering(self, *, of_machine: bool = True) -> Iterator[None]:
        """Goes on after the block, whatever was wrong in it."""
        try:
            yield
        except InvalidConfigError as error:
            self.found += [mistake for mistake in error.mistakes if of_machine or not mistake.of_machine]

    def raise_any(self) -> None:
        if self.found:
            raise InvalidConfigError(*self.found)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a space before it, that names the nearest choice. Empty when none is near."""
    from difflib import get_close_matches

    by_stem = {choice.lstrip("-").lower(): choice for choice in choices}
    near = get_close_matches(word.lstrip("-").lower(), by_stem, n=1, cutoff=0.7)
    return f" Did you mean '{by_stem[near[0]]}'?" if near else ""


def suggest_or_list(word: str, choices: Iterable[str]) -> str:
    known = sorted(set(choices))
    return suggest(word, known) or (f" Use one of: {', '.join(known)}." if known else "")
