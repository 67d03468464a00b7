"""Searching by meaning, with the default model, which the first run downloads from Hugging Face."""

import shutil
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from crawlbus import CrawlbusError, Failed, Gone, Section
from crawlbus_indexer import maintenance
from crawlbus_indexer.analysis.passages import MAX_PASSAGE_WORDS, split_passages
from crawlbus_indexer.catalog import writer
from crawlbus_indexer.semantic.checks import semantic_status
from crawlbus_indexer.semantic.model import Model, fetch_model
from crawlbus_indexer.settings import DEFAULT_MODEL, IndexerSettings
from crawlbus_shared.progress import Progress
from indexer.corpus import names, page, url_of
from indexer.test_readers import search

HOLIDAY = "how long are my holidays"  # no page has either word
PARTS = {"Parking": "Leave your car in the garage under the building.", "Canteen": "Lunch is served from noon."}


def office(name="office", **parts):
    text, sections = "", []
    for heading, body in (PARTS | parts).items():
        sections.append(Section(heading, heading.lower(), len(text), 2))
        text += f"{heading}\n{body}\n"
    return page(name, text, "The office", sections=sections)


def pages():
    return [
        page("hr/leave", "Every employee has 28 days of paid vacation a year.", "Time off"),
        page("it/vpn", "Install the client and import your profile to connect.", "VPN setup"),
        page("it/password", "A forgotten password is reset at the self-service page.", "Password reset"),
        office(),
    ]


def reindex(corpus, **options):
    maintenance.reindex(corpus.workspace, IndexerSettings(**options), Progress())
    return corpus


def verify(corpus, repair=False):
    return maintenance.verify(corpus.workspace, repair, Progress())


@pytest.fixture
def handbook(make_corpus):
    return reindex(make_corpus().add(*pages()), semantic=True)


@pytest.fixture
def embedded(monkeypatch):
    """Collects the passages that the model reads."""
    texts, embed = [], Model.embed
    monkeypatch.setattr(Model, "embed", lambda self, text: texts.extend([text] * ("\n" in text)) or embed(self, text))
    return texts


def test_meaning_finds_a_page_and_obeys_filters_and_removals(corpus):
    assert corpus.add(*pages()).search(HOLIDAY).hits == []
    results = reindex(corpus, semantic=True).search(HOLIDAY)
    assert (names(results)[0], results.total) == ("hr/leave", len(results.hits))
    assert names(corpus.search(f"{HOLIDAY} site:docs.example/hr")) == ["hr/leave"]
    assert "hr/leave" not in names(corpus.search(f"{HOLIDAY} site:docs.example/it"))
    assert corpus.search(f"{HOLIDAY} type:pdf").total == corpus.search(HOLIDAY, match="all").total == 0
    maintenance.remove(corpus.workspace, [url_of("hr/leave")])
    assert "hr/leave" not in names(corpus.search(HOLIDAY))
    reindex(corpus)
    maintenance.remove(corpus.workspace, [url_of("hr/leave")], undo=True)
    assert (names(corpus.search(HOLIDAY))[0], verify(corpus)) == ("hr/leave", [])


def test_a_reader_gets_by_meaning_what_an_index_of_their_own_pages_gives(corpus, make_corpus):
    leave, *others = pages()
    bonus = page("hr/bonus", "Managers get ten more days of vacation.", "Extra time off", readers=["board"])
    queries = [HOLIDAY, "holidays", "who gets extra vacation", "where can I eat something"]
    options = {"choices": {"site": ["docs.example/hr"]}, "passages": True}
    reindex(corpus.add(leave, bonus, replace(leave, url=url_of("l"), readers=["board"]), *others), semantic=True)
    alone = reindex(make_corpus(corpus.engine).add(leave, *others), semantic=True)
    assert search(corpus, queries, frozenset({"hr"}), **options) == search(alone, queries, None, **options)
    assert {"hr/bonus", "l"} <= set(names(*search(corpus, [HOLIDAY], frozenset({"board"}))))
    writer.record(corpus.catalog, [Failed(url=leave.url, version=10**9, readers=["board"])])
    assert {"hr/leave", "hr/bonus", "l"}.isdisjoint(names(*search(corpus, [HOLIDAY], frozenset())))


def test_look_ups_keep_their_matches(handbook):
    assert handbook.find("client profile") == handbook.find("connect vpn client profile") == ["it/vpn"]
    assert [handbook.search(query).total for query in ("xqzzy", '"long holidays"', "title:holidays")] == [0, 0, 0]
    by_meaning = handbook.search("holidays")
    assert (names(by_meaning)[0], by_meaning.partial) == ("hr/leave", True)


def test_a_hit_shows_the_nearest_passage(handbook):
    hit = handbook.search("where can I eat something").hits[0]
    assert hit.section.url == url_of("office#canteen") and "Lunch is served" in hit.snippet


def test_outdated_vectors_find_nothing(handbook):
    handbook.add(page("hr/leave", "The printer is on the second floor.", "Printer"))
    assert "hr/leave" not in names(handbook.search(HOLIDAY))
    assert (semantic_status(handbook.workspace)["unembedded"], verify(handbook)) == (1, [])
    assert "office" in names(handbook.search("where can I eat something"))
    writer.record(handbook.catalog, [Gone(url=url_of("office"), version=10**9)])
    assert "office" not in names(handbook.search("where can I eat something"))


def test_an_unchanged_passage_is_not_embedded_again(handbook, embedded):
    reindex(handbook, engine="tantivy")
    handbook.add(Gone(url=url_of("office"), version=10**9), office("moved", Parking="Bicycles go in the shed."))
    reindex(handbook)
    assert embedded == ["The office\nParking\nParking\nBicycles go in the shed."]
    assert names(handbook.search("where can I eat something"))[0] == "moved"


def test_no_semantic_turns_it_off_and_keeps_the_vectors(handbook, embedded):
    assert reindex(handbook, semantic=False).search(HOLIDAY).hits == []
    assert semantic_status(reindex(handbook).workspace) is None
    assert (names(reindex(handbook, semantic=True).search(HOLIDAY))[0], embedded) == ("hr/leave", [])


def test_versions_found_by_meaning_are_one_hit(make_corpus):
    text = "Every employee has 28 days of paid vacation a year."
    corpus = reindex(make_corpus().add(*(page(f"v{n}/leave", text, "Time off") for n in (1, 2, 3))), semantic=True)
    for query in (HOLIDAY, "how long is my vacation"):
        results = corpus.search(query)
        assert (names(results), results.total, len(results.hits[0].versions)) == (["v3/leave"], 1, 2)
    assert corpus.search(HOLIDAY, all_versions=True).total == 3


def test_paging_neither_repeats_nor_skips(make_corpus):
    texts = ["Our holidays are long.", "Staff get paid vacation."]
    corpus = reindex(
        make_corpus().add(*(page(f"p{n}", f"{texts[n % 2]} Rule {n}.") for n in range(130))), semantic=True
    )
    whole = corpus.search(HOLIDAY, 200)
    assert [name for at in range(0, 130, 20) for name in names(corpus.search(HOLIDAY, 20, at))] == names(whole)
    assert whole.total == len(set(names(whole))) >= 65


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE vectors SET vector = zeroblob(384)",
        "UPDATE vectors SET vector = x'00'",
        "DELETE FROM passages",
        "UPDATE model SET onnx = x'00'",
        "overwrite",
        "delete",
    ],
)
def test_verify_finds_and_repairs_damage(handbook, damage):
    path = handbook.workspace.folder / "vectors.sqlite"
    if damage == "delete":
        path.unlink()
    elif damage == "overwrite":
        path.write_bytes(b"garbage" * 1000)
    else:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.execute(damage)
    assert names(handbook.search("how do I reset a password"))[0] == "it/password"
    assert verify(handbook) == verify(handbook, repair=True) != []
    assert verify(handbook) == []
    assert handbook.ranked("password") == ["it/password"] and names(handbook.search(HOLIDAY))[0] == "hr/leave"


def test_a_model_from_a_folder_is_kept_with_the_vectors(handbook, tmp_path, embedded):
    files, folder = fetch_model(DEFAULT_MODEL), tmp_path / "model"
    folder.mkdir()
    (folder / "model.onnx").write_bytes(files.onnx)
    (folder / "tokenizer.json").write_bytes(files.tokenizer)
    reindex(handbook, model=str(folder))
    assert embedded == []  # the same model under another name
    (folder / "tokenizer.json").write_bytes(files.tokenizer + b"\n")
    reindex(handbook)
    assert len(embedded) == 5
    shutil.rmtree(folder)
    assert names(reindex(handbook).search(HOLIDAY))[0] == "hr/leave"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (None, "no such folder"),
        ([], "model.onnx"),
        (["model.onnx"], "tokenizer.json"),
        (["model.onnx", "tokenizer.json"], ""),
    ],
)
def test_a_bad_model_is_an_error_and_the_old_one_stays(handbook, tmp_path, files, cause):
    folder = tmp_path / "model"
    if files is not None:
        folder.mkdir()
        for name in files:
            (folder / name).write_text("garbage")
    with pytest.raises(CrawlbusError, match=f"Cannot use the model {folder}: .*{cause}.*indexer.model"):
        reindex(handbook, model=str(folder))
    assert semantic_status(handbook.workspace)["model"] == DEFAULT_MODEL
    assert names(handbook.search(HOLIDAY))[0] == "hr/leave"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 2)), max_size=8))
def test_passages_cover_the_text_and_cross_no_heading(parts):
    text, sections = "", []
    for words, level in parts:
        sections.append(Section("A heading", "", len(text), level))
        text += "word " * words + "\n"
    passages = list(split_passages(text, sections))
    lengths = [len(text[start:end].split()) for start, end, _ in passages]
    assert sum(lengths) == len(text.split()) and all(0 < length <= MAX_PASSAGE_WORDS for length in lengths)
    assert all(one.end <= other.start for one, other in pairwise(passages))
    assert not any(start < s.start < end for start, end, _ in passages for s in sections if s.level)


def test_a_missing_method_is_not_reported_as_a_bad_model(monkeypatch):
    monkeypatch.delattr("onnxruntime.InferenceSession")
    with pytest.raises(AttributeError, match="InferenceSession"):
        Model(fetch_model(DEFAULT_MODEL))
