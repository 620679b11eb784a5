from haystack import Document
from haystack.utils.filters import document_matches_filter
from hypothesis import given
from hypothesis import strategies as st

from haystack_fbc import FaissStore
from haystack_fbc.stores.folder.snapshot import Choices

MOMENTS = ["2025-03-04", "2025-03-04T00:00", "2025-03-04 00:00:00Z", "2025-03-04T01:00+01:00", "2025-03-04T01:00"]
values = st.recursive(
    st.sampled_from([*MOMENTS, "2025-03-03T24:00", "2025-13-04", "2025", "a", "1", 1, 1.0, True, 0, None, 10**400]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("k"), inner),
    max_leaves=2,
)


@given(values, st.lists(values, max_size=3))
def test_a_value_is_among_others_when_haystack_says_so(value, others):
    condition = {"field": "meta.x", "operator": "in", "value": others}
    assert (value in Choices(others)) == document_matches_filter(condition, Document(id="-", meta={"x": value}))


def test_a_long_list_is_not_compared_with_each_document(monkeypatch):
    from haystack.utils import filters

    store, compared = FaissStore(), []
    store.write_documents([Document(id=str(at), content="x", meta={"title": f"T{at}"}) for at in range(300)])
    monkeypatch.setattr(filters, "_dates_are_equal", lambda **values: compared.append(values))
    condition = {"field": "meta.title", "operator": "not in", "value": [f"T{at}" for at in range(1, 300)]}
    assert [each.id for each in store.filter_documents(condition)] == ["0"]
    assert len(compared) < 600
