"""Detects the language of a page that declares none, and looks up the stop words of a language."""

from functools import cache

from crawlbus_indexer.analysis.tokenizer import fold

_MAX_SCANNED, _MAX_SAMPLE = 20_000, 500  # characters
_MIN_SAMPLE_BYTES, _MIN_ASCII_WORDS = 20, 6
_MIN_PROBABILITY = 0.9


def detect_language(text: str, title: str = "") -> str:
    """Returns the code of a text's language, or "" when it is too short or unclear."""
    # The longest lines are the likeliest to be prose, and not code or a menu.
    sample = " ".join(sorted([title, *text[:_MAX_SCANNED].split("\n")], key=len, reverse=True))[:_MAX_SAMPLE]
    if len(sample.encode()) < _MIN_SAMPLE_BYTES:
        return ""
    from langdetect_rs import DetectorFactory, LangDetectException, detect_langs  # its profiles are slow to load

    DetectorFactory.seed = 0  # it samples at random, and a page must always get the same answer
    try:
        likely = [found.lang for found in detect_langs(sample) if found.prob >= _MIN_PROBABILITY]
    except LangDetectException:  # the text has no letters
        return ""
    language = str(likely[0]).partition("-")[0] if likely else ""
    # A few English words or names often pass for another language.
    return "" if language != "en" and sample.isascii() and len(set(sample.split())) < _MIN_ASCII_WORDS else language


@cache
def stop_words(language: str) -> frozenset[str]:
    """Returns a language's stop words, folded.

    Whoosh has Snowball's lists, which hold only function words. `stopwords` adds languages, and English contractions.
    """
    import stopwords
    from whoosh.lang.stopwords import stoplists

    language = {"nb": "no", "nn": "no"}.get(language, language)
    words = set(stoplists.get(language, ()))
    if not words or language == "en":
        words.update(stopwords.safe_get_stopwords(language))
    return frozenset(map(fold, filter(None, words)))
