from functools import reduce

from hypothesis import given
from hypothesis import strategies as st

from haystack_fbc.readers.history import History, Revision


def history_of(revised, kind):
    if isinstance(kind, dict):
        return History.correcting(kind, Revision(revised, None))
    return History(revised=revised, deleted=kind == "deletion")


kinds = st.sampled_from(["whole", "deletion"]) | st.dictionaries(st.sampled_from("xyz"), st.integers(), min_size=1)


@given(st.lists(kinds, max_size=8), st.data())
def test_rows_add_up_alike_in_any_order_and_any_grouping(kinds, data):
    def merged(histories):
        return reduce(History.merged, histories, History())

    rows = [history_of(revised, kind) for revised, kind in enumerate(kinds)]
    shuffled, cut = data.draw(st.permutations(rows * 2)), data.draw(st.integers(0, 16))
    assert merged([merged(shuffled[:cut]), merged(shuffled[cut:])]) == merged(rows)


def test_a_deletion_wins_over_a_row_of_its_own_revision():
    deletion = History(revised=1, deleted=True)
    for row in (History(revised=1), history_of(1, {"title": "T"})):
        assert deletion.merged(row) == row.merged(deletion) == deletion
