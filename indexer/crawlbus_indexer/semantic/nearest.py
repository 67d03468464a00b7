"""Finds the stored passages that are nearest in meaning to a query, with Faiss."""

from collections.abc import Iterator

import faiss
import numpy

from crawlbus_indexer.semantic.model import SCALE, Model
from crawlbus_indexer.semantic.store import DamagedVectorsError, PassageRow, VectorStore

_FIRST_CHUNK, _MAX_CHUNK = 400, 25_000
_SIGN_BIT = 128  # Faiss stores a signed byte as that number plus 128


class NearestPassages:
    """Holds one model and its vectors in memory, and follows the store as it grows."""

    def __init__(self, store: VectorStore, model_id: int) -> None:
        self.model_id = model_id
        self._model = Model(store.model_files())
        codes = faiss.ScalarQuantizer.QT_8bit_direct_signed
        self._index = faiss.IndexScalarQuantizer(self._model.dimensions, codes, faiss.METRIC_INNER_PRODUCT)
        self._ids: list[int] = []  # of the store, by position in the index

    def search(self, store: VectorStore, query: str, min_similarity: float) -> Iterator[list[PassageRow]]:
        """Yields the passages by falling cosine similarity, in growing chunks. The search is exact."""
        self._load_new_vectors(store)
        vector = numpy.frombuffer(self._model.embed(query), numpy.int8).astype(numpy.float32)[numpy.newaxis]
        seen, wanted = 0, _FIRST_CHUNK
        while seen < len(self._ids):
            (scores,), (positions,) = self._index.search(vector, min(wanted, len(self._ids)))
            near = [(score, at) for score, at in zip(scores.tolist(), positions.tolist(), strict=True)][seen:]
            score_of = {self._ids[at]: score for score, at in near if score >= min_similarity * SCALE**2}
            passages = store.passages_with(score_of)
            yield sorted(passages, key=lambda row: (-score_of[row.vector], row.key, row.start))
            if len(score_of) < len(near):
                return
            seen, wanted = wanted, wanted + min(3 * wanted, _MAX_CHUNK)

    def _load_new_vectors(self, store: VectorStore) -> None:
        rows = store.vectors_after(self._ids[-1] if self._ids else 0)
        if rows and len(self._ids) > 2 * store.count_vectors():  # most of those in memory have been dropped
            self._index.reset()
            self._ids.clear()
            rows = store.vectors_after(0)
        while rows:
            ids, vectors = zip(*rows, strict=True)
            if set(map(len, vectors)) != {self._model.dimensions}:
                raise DamagedVectorsError("a vector has the wrong length")
            codes = numpy.frombuffer(b"".join(vectors), numpy.uint8).reshape(len(ids), -1)
            self._index.add_sa_codes(codes ^ _SIGN_BIT)
            self._ids += ids
            rows = store.vectors_after(ids[-1])
