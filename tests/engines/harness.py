"""Runs an engine beside a plain model of what the protocol promises."""

import random

from crawlbus_indexer.engines import load_engine
from crawlbus_indexer.engines.access import NO_ACCESS
from crawlbus_indexer.engines.protocol import (
    MAX_IMPACT,
    AllOf,
    AnyOf,
    Boost,
    Document,
    Keys,
    Phrase,
    Ranking,
    Terms,
    Words,
)

EVERYTHING = AllOf(())
VOCABULARY = [f"w{number}" for number in range(14)]


def document(key, text="", title="", stamp=1, **terms):
    by_impact = {impact: " ".join(term for term in terms if terms[term] == impact) for impact in terms.values()}
    return Document(key, stamp, f"http://site.test/{key}", text, title, by_impact)


def impacts(document):
    return {term: impact for impact, terms in document.terms.items() for term in terms.split()}


def matches(document, match):
    match match:
        case Terms(terms):
            return any(term in impacts(document) for term in terms)
        case Words(field, words):
            return not set(words).isdisjoint(getattr(document, field).split())
        case Phrase(field, words):
            return f" {' '.join(words)} " in f" {' '.join(getattr(document, field).split())} "
        case Keys(keys):
            return document.key in keys
        case AnyOf(options):
            return any(matches(document, option) for option in options)
        case AllOf(required, excluded):
            return all(matches(document, other) for other in required) and not matches(document, AnyOf(excluded))


def points(document, boost):
    if isinstance(boost.match, Terms):
        return boost.points * max((impacts(document).get(term, 0) for term in boost.match.terms), default=0)
    return boost.points * matches(document, boost.match)


class EngineHarness:
    def __init__(self, name, folder, owner, access=NO_ACCESS):
        folder.mkdir(parents=True)
        self.engine, self.folder, self.model = load_engine(name, access, owner), folder, {}
        self.engine.create(folder)
        self.open()

    def open(self):
        self.writer, self.reader = self.engine.open_writer(self.folder), self.engine.open_reader(self.folder)

    def close(self):
        writer, self.writer = self.writer, None
        if writer:
            writer.close()
            self.reader.close()

    def commit(self, documents=(), dropped=()):
        self.writer.commit(list(documents), list(dropped))
        self.model |= {document.key: document for document in documents}
        for key in dropped:
            self.model.pop(key, None)

    def keys(self, match):
        self.reader.refresh()
        return [key for _, key in self.reader.rank(match, [], 100).best]

    def check(self, match=EVERYTHING, boosts=(), limit=1000):
        """Compares the engine with the model, and returns the number of matches."""
        found = [document for document in self.model.values() if matches(document, match)]
        negated_scores = sorted((-sum(points(document, boost) for boost in boosts), document.key) for document in found)
        self.reader.refresh()
        expected = Ranking(len(found), [(-negated_score, key) for negated_score, key in negated_scores[:limit]])
        assert self.reader.rank(match, boosts, limit) == expected, (match, boosts)
        assert self.reader.count(match) == len(found), match
        return len(found)

    def check_contents(self):
        self.reader.refresh()
        assert sorted(self.reader.verify()) == sorted((d.key, d.stamp) for d in self.model.values())


class RandomCases(random.Random):
    """Generates documents and queries over so few words that most queries match some documents, but not all."""

    def words(self, least, most):
        return self.choices(VOCABULARY, range(len(VOCABULARY), 0, -1), k=self.randint(least, most))

    def document(self, key):
        terms = {term: self.randint(1, MAX_IMPACT) for term in self.words(0, 8)}
        return document(key, " ".join(self.words(0, 30)), " ".join(self.words(0, 3)), self.getrandbits(63), **terms)

    def match(self, keys, depth=2):
        def several(most):
            return tuple(self.match(keys, depth - 1) for _ in range(self.randint(0, most)))

        field = self.choice(["text", "text", "title"])
        makers = [
            lambda: Terms(tuple(self.words(1, 2))),
            lambda: Terms(tuple(self.words(0, 12))),
            lambda: Words(field, tuple(self.words(0, 3))),
            lambda: Phrase(field, tuple(self.words(2, 3))),
            lambda: Keys(frozenset(self.sample(keys, self.randint(0, len(keys))))),
        ]
        trees = [lambda: AnyOf(several(3)), lambda: AllOf(several(2), several(1))] * 2
        return self.choice(makers + trees if depth else makers)()

    def boosts(self, keys):
        return [Boost(self.match(keys, 1), self.randint(1, 5000)) for _ in range(self.randint(0, 5))]
