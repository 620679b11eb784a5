import math
import tempfile

import pytest
from haystack import Document
from haystack.document_stores.errors import DuplicateDocumentError
from haystack.document_stores.types import DuplicatePolicy
from haystack.utils.filters import document_matches_filter
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from haystack_fbc import FaissStore
from haystack_fbc.stores.opening import as_index
from tests.helpers import searched

WORDS = ["oak", "elm", "ash"]
ids = st.sampled_from(["a", "b", "c", "d", "1", "é' --"])
sizes = st.integers(0, 3)
documents = st.builds(
    Document,
    id=ids,
    content=st.lists(st.sampled_from(WORDS), max_size=3).map(" ".join),
    meta=st.fixed_dictionaries({}, optional={"size": sizes, "note": st.text(max_size=3)}),
    embedding=st.none() | st.integers(0, 15).map(lambda turn: [math.cos(turn / 5), math.sin(turn / 5)]),
)
comparisons = st.one_of(
    st.fixed_dictionaries(
        {"field": st.just("meta.size"), "operator": st.sampled_from(["==", "!=", "<", ">="]), "value": sizes}
    ),
    st.fixed_dictionaries(
        {"field": st.just("id"), "operator": st.sampled_from(["in", "not in"]), "value": st.lists(ids)}
    ),
)
filters = st.recursive(
    comparisons,
    lambda inner: st.fixed_dictionaries(
        {"operator": st.sampled_from(["AND", "OR", "NOT"]), "conditions": st.lists(inner, min_size=1, max_size=2)}
    ),
    max_leaves=3,
)


class StoreAgainstDict(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.store, self.reader, self.model = FaissStore(self.folder.name), FaissStore(self.folder.name), {}

    def passing(self, filters):
        return {id_: each for id_, each in self.model.items() if document_matches_filter(filters, each)}

    @rule(batch=st.lists(documents, max_size=4))
    def overwrite(self, batch):
        self.store.write_documents(batch, DuplicatePolicy.OVERWRITE)
        self.model |= {each.id: each for each in batch}

    @rule(batch=st.lists(documents, max_size=3))
    def write_all_or_none(self, batch):
        if len({each.id for each in batch} - self.model.keys()) < len(batch):
            with pytest.raises(DuplicateDocumentError):
                self.store.write_documents(batch)
        else:
            self.store.write_documents(batch)
            self.model |= {each.id: each for each in batch}

    @rule(gone=st.lists(ids, max_size=3))
    def delete(self, gone):
        self.store.delete_documents(gone)
        self.model = {id_: each for id_, each in self.model.items() if id_ not in gone}

    @rule(filters=filters)
    def delete_by_filter(self, filters):
        gone = self.passing(filters)
        assert self.store.delete_by_filter(filters) == len(gone)
        self.model = {id_: each for id_, each in self.model.items() if id_ not in gone}

    @rule(closing=st.booleans())
    def reopen(self, closing):
        if closing:
            self.store.close()
        self.store = FaissStore(self.folder.name)

    @rule(filters=filters, word=st.sampled_from(WORDS))
    def search(self, filters, word):
        allowed = self.passing(filters)
        for store in (self.store, self.reader):
            assert {each.id: each for each in store.filter_documents(filters)} == allowed
            by_vector, by_terms = searched(as_index(store), [1.0, 0.0], [word], 10, filters)
            nearest = sorted((each.embedding for each in allowed.values() if each.embedding), reverse=True)
            assert [allowed[id_].embedding for id_ in by_vector] == nearest
            assert sorted(by_terms) == sorted(id_ for id_, each in allowed.items() if word in each.content)

    @invariant()
    def holds_the_same(self):
        assert {each.id: each for each in self.store.filter_documents()} == self.model

    def teardown(self):
        self.store.close()
        self.reader.close()
        self.folder.cleanup()


TestStoreAgainstDict = StoreAgainstDict.TestCase
TestStoreAgainstDict.settings = settings(max_examples=40, stateful_step_count=25)
