import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlbus_indexer.analysis.analyzer import analyzer_for, words_of
from crawlbus_indexer.engines.protocol import MAX_TERM_CHARACTERS
from indexer.corpus import page

# For each page: its language, its text, the queries that find it alone, and those that must not find it.
CASES = {
    "accents": ("fr", "Cre\u0300me brûlée", ["crème", "CREME", "brulee", "bru\u0302le\u0301e"], []),
    "sharp-s": ("de", "Straße", ["STRASSE", "straße"], []),
    "strokes": ("pl", "Łódź", ["lodz", "ŁÓDŹ"], []),
    "wide": ("", "ＷＩＦＩ ﬁnest", ["wifi", "finest"], []),
    "soft-hyphen": ("", "hy\u00adphen\u00adation", ["hyphenation"], []),
    "typography": ("", "“alpha”—beta\u00a0gamma…delta’s", ["alpha", "beta", "gamma", "delta", '"beta gamma"'], []),
    "turkish": ("tr", "İstanbul kitapları", ["istanbul", "ISTANBUL", "kitap"], []),
    "greek": ("el", "ΟΔΟΣ", ["οδός"], []),
    "english": ("en-GB", "connecting printers", ["connect printer", "connections"], ['"connect printer"']),
    "german": ("de", "Die Zeitungen der Häuser", ["Zeitung", "haus", "hauser"], []),
    "french": ("fr", "l’hôpital des chevaux", ["cheval", "hopital", "l'hôpital", "d’hôpital"], []),
    "italian": ("it", "una università", ["dell'università", "un'università"], []),
    "spanish": ("es_MX", "canciones", ["canción", "cancion"], []),
    "russian": ("ru", "Новые книги, ёлка", ["книга", "новый", "елка"], []),
    "arabic": ("ar", "المَكْتَبَة", ["المكتبة"], []),
    "hebrew": ("he", "שָׁלוֹם", ["שלום"], []),
    "chinese": ("zh", "图书馆周末开放，使用Linux系统", ["周末", "图书馆 开放", "馆", "linux", "Linux系统"], ["末周"]),
    "japanese": ("ja", "東京のデータベースです", ["東京", "データベース", "ﾃﾞｰﾀ"], ["京東"]),
    "korean": ("ko", "도서관은 주말에", ["도서관", "주말", "\u1103\u1169서관"], ["관도"]),
    "thai": ("th", "ห้องสมุดเปิดวันเสาร์น้ำ", ["ห้องสมุด", "วันเสาร์", "น้ำ"], ["หอง"]),
    "hindi": ("hi", "हिन्दी भाषा। किताबें", ["हिन्दी", "भाषा", "किताब"], ["हि"]),
    "tamil": ("ta", "தமிழ் மொழி", ["தமிழ்"], []),
    "bengali": ("bn", "বাংলা ভাষা", ["বাংলা"], ["বাং"]),
    "cpp": ("", "modern C++17, or (C++).", ["c++", "C++17"], ["c", "c#"]),
    "csharp": ("", "C# and F#", ["c#", "F#"], ["c", "c++"]),
    "dotted": ("", "call os.path.join", ["os.path.join", "path.join", "join"], ["join.path"]),
    "snake": ("", "max_retry_count __init__", ["max_retry_count", "retry", "max_retry", "__init__"], ["retry_max"]),
    "camel": ("", "parseHTTPHeader", ["parsehttpheader", "parseHTTPHeader", "http header", "parse"], []),
    "humps": ("", "getOwnerNameList", ["ownerName", "getOwner", "NameList"], ["nameOwner", "getName", "wnerName"]),
    "version": ("", "since v3.11.2.", ["3.11.2", "3.11", "v3.11.2", "v3.11"], ["3.1", "11.2", "v3.1"]),
    "bare-version": ("", "Ruby 2.7.4", ["v2.7.4", "V2.7", "ruby2.7"], ["perl2.7", "ruby2.8"]),
    "stop-words": ("", "to be, The Who", ['"to be"', "the who"], []),
    "long": ("", "q" * 150, ["q" * 150, "q" * 50 + "*"], ["q" * 149]),
}
PAGES = [page(name, text, language=language) for name, (language, text, _, _) in CASES.items()]


@pytest.mark.parametrize("name", CASES)
def test_query_spelling_variants_match(shared_corpus, name):
    _, _, finding, missing = CASES[name]
    for query in finding:
        assert shared_corpus.find(query) == [name], query
        assert shared_corpus.search(query).hits[0].highlights, query
    for query in missing:
        assert name not in shared_corpus.find(query), query


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(), st.sampled_from(["en", "de", "ar", "hi", "tr"]))
def test_any_text_gives_valid_terms(text, language):
    for term in [*words_of(text), *analyzer_for(language).terms(text)]:
        assert term.split() == [term] and len(term) <= MAX_TERM_CHARACTERS


@pytest.mark.parametrize("text", ["a" + "\u0301\u0323" * 500_000, "1" * 1_000_000 + "x1.1"], ids=["marks", "digits"])
def test_huge_token_is_one_short_term(text):
    """Analysed whole, each would take hours."""
    assert len(words_of(text)) == 1 and max(map(len, analyzer_for("en").terms(text))) < 100
