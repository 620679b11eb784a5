"""Rows with revisions end in one and the same index, by whichever way and in whichever order they arrive."""

import io
import json
import os
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from haystack_fbc import FaissStore
from haystack_fbc.cli.indexing import Target, index_files
from haystack_fbc.cli.upkeep import delete_ids, export_documents
from haystack_fbc.readers.feed import feed_batches
from haystack_fbc.readers.options import USUAL
from haystack_fbc.stores.changes.tally import Tally
from tests.helpers import write_rows

pytestmark = pytest.mark.slow

IDS = ["a", "b"]
texts = st.sampled_from(["The weir burst.", "The weir held."])
statuses = st.sampled_from(["published", "retracted"])
wholes = st.fixed_dictionaries({"title": st.just("Weir"), "content": texts}, optional={"status": statuses})
deletions = st.just({"deleted": True})
retractions = st.fixed_dictionaries({"status": statuses})
parts = st.one_of(
    retractions,
    st.fixed_dictionaries({"content": texts}),
    st.fixed_dictionaries({"title": st.just("Dam")}, optional={"desk": st.just("city")}),
)
# It is in every file, so that none is empty.
BYSTANDER = {"id": "z", "title": "Rye", "content": "A loaf won."}


def drafts(kinds):
    return st.lists(st.tuples(st.sampled_from(IDS), st.integers(1, 12), kinds), min_size=1, max_size=4)


class RowsInAnyOrder(RuleBasedStateMachine):
    """The model keeps every row that was ever sent, and replays them by revision."""

    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.paths = (Path(self.scratch.name, f"{number}.jsonl") for number in count())
        self.folder, self.sent, self.backups = self.new_folder(), {}, []
        self.synced = set()
        self.index([BYSTANDER])

    def new_folder(self):
        return str(next(self.paths).with_suffix(""))

    def target(self):
        return Target(index=self.folder, model=None, entities="rules", options=USUAL)

    def index(self, rows, sync=False):
        file = write_rows(next(self.paths), *rows)
        # The file system's clock is coarse, and the export must be newer than the feed's last row.
        os.utime(file, (time.time(),) * 2)
        self.index_file(file, sync)

    def index_file(self, file, sync=False):
        index_files([file], self.target(), rebuild=False, sync=sync, dry_run=False)

    def rows(self, drafted):
        """One revision of an id is one row, which may be sent again. One that would undo a sync is left out."""
        rows = [self.sent.setdefault((id_, at), {"id": id_, "revision": at} | fields) for id_, at, fields in drafted]
        return [row for row in rows if not (is_whole(row) and (row["id"], row["revision"]) in self.synced)]

    def expected(self):
        documents = {}
        for (id_, _), row in sorted(self.sent.items()):
            if row.get("deleted"):
                documents.pop(id_, None)
            else:
                documents[id_] = row if is_whole(row) else documents.get(id_, {}) | row
        return {id_: {"content": ""} | row for id_, row in documents.items() if row.keys() & {"title", "content"}}

    def removed_by_hand(self, id_):
        newest = max(at for each, at in self.sent if each == id_)
        self.sent[id_, newest + 0.5] = {"deleted": True}
        return id_, newest

    @rule(drafted=drafts(wholes | deletions | parts))
    def feed(self, drafted):
        lines = "".join(json.dumps(row) + "\n" for row in self.rows(drafted))
        with self.target().open(Tally()) as indexer:
            for batch in feed_batches(io.BytesIO(lines.encode()), USUAL):
                indexer.store_now(batch)

    @rule(drafted=drafts(wholes | deletions | retractions))
    def file(self, drafted):
        """A correction to a title or a text that the feed has had would count as a whole row here."""
        self.index(
            [BYSTANDER, *(row for row in self.rows(drafted) if is_whole(row) or not row.keys() & {"title", "content"})]
        )

    @precondition(lambda self: self.expected())
    @rule(data=st.data())
    def delete(self, data):
        id_ = data.draw(st.sampled_from(sorted(self.expected())))
        delete_ids(self.folder, [id_])
        self.removed_by_hand(id_)

    @rule(drafted=drafts(wholes))
    def sync(self, drafted):
        rows = [row for row in self.rows(drafted) if is_whole(row)]
        lacking = self.expected().keys() - {row["id"] for row in rows}
        self.index([BYSTANDER, *rows], sync=True)
        self.synced.update(map(self.removed_by_hand, lacking))
        # A backup from before would undo it.
        self.backups = [] if lacking else self.backups

    @rule()
    def back_up(self):
        export_documents(self.folder, file := next(self.paths), backup=True)
        self.backups.append(file)

    @rule()
    def restore_into_a_new_index(self):
        self.back_up()
        self.folder = self.new_folder()
        self.index_file(self.backups[-1])

    @precondition(lambda self: self.backups)
    @rule(data=st.data())
    def restore_an_old_backup_over_it(self, data):
        self.index_file(data.draw(st.sampled_from(self.backups)))

    @invariant()
    def holds_what_the_rows_add_up_to(self):
        with closing(FaissStore(self.folder)) as store:
            found = {each.id: {"id": each.id, "content": each.content} | each.meta for each in store.filter_documents()}
        for row in found.values():
            del row["fbc"]
        assert found == self.expected() | {"z": BYSTANDER}

    def teardown(self):
        self.scratch.cleanup()


def is_whole(row):
    return row.keys() >= {"title", "content"}


TestRowsInAnyOrder = RowsInAnyOrder.TestCase
TestRowsInAnyOrder.settings = settings(max_examples=20, stateful_step_count=15, phases=[Phase.generate])
