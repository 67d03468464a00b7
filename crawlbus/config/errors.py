"""Collects the problems of a configuration, so that one run reports them all."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from crawlbus_shared.errors import ConfigError


class Problem(NamedTuple):
    text: str
    environmental: bool = False  # an unset variable or a missing module: the same file may be right elsewhere


class InvalidConfigError(ConfigError):
    def __init__(self, *problems: Problem) -> None:
        self.problems = list(dict.fromkeys(problems))
        texts = [problem.text for problem in self.problems]
        super().__init__(texts[0] if len(texts) == 1 else "\n  ".join([f"{len(texts)} mistakes:", *texts]))


class ProblemList:
    def __init__(self) -> None:
        self.found: list[Problem] = []

    def add(self, error: InvalidConfigError) -> None:
        self.found += error.problems

    @contextmanager
    def collect(self, *, environmental: bool = True) -> Iterator[None]:
        """Record the problems that the block raises and continue. `environmental=False` ignores those of that kind."""
        try:
            yield
        except InvalidConfigError as error:
            self.found += [problem for problem in error.problems if environmental or not problem.environmental]

    def raise_if_any(self) -> None:
        if self.found:
            raise InvalidConfigError(*self.found)


def closest_match(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `word` is probably a misspelling of, if any."""
    from difflib import get_close_matches

    by_stem = {choice.lstrip("-").lower(): choice for choice in choices}
    near = get_close_matches(word.lstrip("-").lower(), by_stem, n=1, cutoff=0.7)
    return by_stem[near[0]] if near else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return " Did you mean …?" for the closest choice, or an empty string."""
    match = closest_match(word, choices)
    return f" Did you mean '{match}'?" if match else ""


def suggest_or_list(word: str, choices: Iterable[str]) -> str:
    known = sorted(set(choices))
    return suggest(word, known) or (f" Use one of: {', '.join(known)}." if known else "")
