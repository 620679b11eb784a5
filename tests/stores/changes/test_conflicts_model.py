"""Two properties of writes, each against a model that keeps every row that was ever sent.

Rows with revisions end in one and the same index, by whichever way and in whichever order they arrive. And whatever is
written, nothing is shown that a change has hidden, until a newer change says otherwise.
"""

import io
import json
import os
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from haystack_fbc import FaissStore
from haystack_fbc.cli.indexing import Target, index_files
from haystack_fbc.cli.upkeep import delete_ids, export_documents
from haystack_fbc.readers.changes import feed_batches
from haystack_fbc.readers.row import DEFAULT_OPTIONS
from haystack_fbc.service.writer import Writer
from haystack_fbc.stores.changes.plan import Tally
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


class Writing(RuleBasedStateMachine):
    """The ways to write to an index, and to read what it holds."""

    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.paths = (Path(self.scratch.name, f"{number}.jsonl") for number in count())
        self.folder = self.new_folder()
        self.index_file(self.saved([]))

    def new_folder(self):
        return str(next(self.paths).with_suffix(""))

    def target(self):
        return Target(index=self.folder, model=None, entities="rules", options=DEFAULT_OPTIONS)

    def saved(self, rows):
        file = write_rows(next(self.paths), BYSTANDER, *rows)
        # The file system's clock is coarse, and the export must be newer than the feed's last row.
        os.utime(file, (time.time(),) * 2)
        return file

    def index_file(self, file, sync=False):
        index_files([file], self.target(), rebuild=False, sync=sync, dry_run=False)

    def send_to_feed(self, rows):
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        with self.target().open(Tally()) as indexer:
            for batch in feed_batches(io.BytesIO(lines.encode()), DEFAULT_OPTIONS):
                indexer.store_now(batch)

    def backup(self):
        export_documents(self.folder, file := next(self.paths), backup=True)
        return file

    def stored(self):
        with closing(FaissStore(self.folder)) as store:
            found = {each.id: {"id": each.id, "content": each.content} | each.meta for each in store.filter_documents()}
        for row in found.values():
            del row["fbc"]
        assert found.pop("z") == BYSTANDER
        return found

    def teardown(self):
        self.scratch.cleanup()


class RowsInAnyOrder(Writing):
    """The model replays the rows by revision."""

    def __init__(self):
        super().__init__()
        self.sent, self.backups, self.synced = {}, [], set()

    def rows(self, drafted):
        """One revision of an id is one row, which may be sent again. One that would undo a sync is left out."""
        return [
            self.sent.setdefault((id_, at), {"id": id_, "revision": at} | fields)
            for id_, at, fields in drafted
            if not any(id_ == each and at <= newest for each, newest in self.synced)
        ]

    def expected(self):
        """Return the documents, and the ids of those that corrections alone have made after a deletion."""
        documents, remade = {}, set()
        for (id_, _), row in sorted(self.sent.items()):
            if row.get("deleted"):
                documents.pop(id_, None)
                remade.add(id_)
            elif is_whole(row):
                documents[id_] = row
                remade.discard(id_)
            else:
                documents[id_] = documents.get(id_, {}) | row
        whole = {id_: {"content": ""} | row for id_, row in documents.items() if row.keys() & {"title", "content"}}
        return whole, remade

    def removed_by_hand(self, id_):
        newest = max(at for each, at in self.sent if each == id_)
        self.sent[id_, newest + 0.5] = {"deleted": True}
        return id_, newest

    @rule(drafted=drafts(wholes | deletions | parts))
    def feed(self, drafted):
        self.send_to_feed(self.rows(drafted))

    @rule(drafted=drafts(wholes | deletions | parts))
    def file(self, drafted):
        """A row with a text and no title counts as whole in a file, so only the feed sends those."""
        drafted = [
            each for each in drafted if self.sent.get(each[:2], each[2]).keys() - {"id", "revision"} != {"content"}
        ]
        drafted = list({each[:2]: each for each in drafted}.values())
        self.index_file(self.saved(self.rows(drafted)))

    @precondition(lambda self: self.stored())
    @rule(data=st.data())
    def delete(self, data):
        id_ = data.draw(st.sampled_from(sorted(self.stored())))
        delete_ids(self.folder, [id_])
        self.removed_by_hand(id_)

    @rule(drafted=drafts(wholes))
    def sync(self, drafted):
        rows = self.rows([each for each in drafted if is_whole(self.sent.get(each[:2], each[2]))])
        lacking = self.stored().keys() - {row["id"] for row in rows}
        self.index_file(self.saved(rows), sync=True)
        self.synced.update(map(self.removed_by_hand, lacking))
        # A backup from before would undo it.
        self.backups = [] if lacking else self.backups

    @rule()
    def back_up(self):
        self.backups.append(self.backup())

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
        found, (expected, remade) = self.stored(), self.expected()
        removed_by_hand = {id_ for id_, at in self.sent if at % 1}
        for id_ in remade:
            # A correction leaves the deleted article's retraction, and a title alone does not undo a deletion by hand.
            if id_ in found and "status" not in expected.get(id_, {}):
                assert found[id_].pop("status", "retracted") == "retracted"
            if id_ in removed_by_hand and id_ not in found and not expected.get(id_, {}).get("content"):
                expected.pop(id_, None)
        assert found == expected


# For each field, the value that keeps readers from a text, and one that does not.
GUARDS = {
    "status": ("retracted", "published"),
    "visibility": ("paid", "public"),
    "embargo": ("2999-01-01", "2001-01-01"),
}
guards = st.fixed_dictionaries({}, optional={name: st.sampled_from(values) for name, values in GUARDS.items()})
one_guard = st.sampled_from([{name: value} for name, values in GUARDS.items() for value in values])
revisions = st.just({}) | st.fixed_dictionaries({"revision": st.integers(1, 4)})
headlines = st.fixed_dictionaries({"title": st.sampled_from(["Dam", "Sluice"])})
articles = st.fixed_dictionaries({"title": st.just("Weir"), "content": texts})


def joined(*parts):
    return st.tuples(*parts).map(lambda drawn: {name: value for each in drawn for name, value in each.items()})


plain_or_guarded = [
    joined(articles, revisions),
    joined(articles, one_guard, revisions),
    joined(articles, guards, revisions),
]
file_rows = st.one_of(
    *plain_or_guarded,
    joined(headlines, revisions),
    joined(headlines, one_guard, revisions),
    joined(one_guard, st.fixed_dictionaries({"revision": st.integers(1, 4)})),
    joined(deletions, revisions),
)
live_rows = file_rows | joined(one_guard, revisions) | joined(st.fixed_dictionaries({"content": texts}), revisions)
hiding_fields = st.sampled_from([{name: values[0]} for name, values in GUARDS.items()])
hiding_rows = joined(st.one_of(hiding_fields, joined(articles, hiding_fields), deletions), revisions)


@dataclass(frozen=True)
class Sent:
    row: dict
    made: float
    """When its file was saved, or it was sent."""
    number: int
    """Its place in the order of arrival."""

    @property
    def revision(self):
        return self.row.get("revision")


class NothingHiddenIsShown(Writing):
    """The model holds no state but the list of the rows of one article. It asks of each row that hides the article
    whether any other row may have overruled it. A restore brings no new row, so it can overrule nothing."""

    def __init__(self):
        super().__init__()
        self.sent, self.files, self.backups = [], [], []
        self.has_synced = self.is_synced_away = False

    def note(self, row, made):
        self.sent.append(Sent(row, made, len(self.sent)))
        self.is_synced_away = self.is_synced_away and not row.keys() & {"title", "content"}

    def highest_revision_before(self, sent):
        return max((each.revision or 0 for each in self.sent[: sent.number]), default=0)

    def revision_surely_followed_by(self, sent):
        """A row may have been skipped if one that was made after it arrived before it."""
        earlier = self.sent[: sent.number]
        sure = (
            each
            for each in earlier
            if each.made < sent.made and not any(other.made > each.made for other in earlier[: each.number])
        )
        return max((each.revision or 0 for each in sure), default=0)

    def may_be_newer(self, sent, hiding):
        if sent.revision and hiding.revision and sent.revision != hiding.revision:
            return sent.revision > hiding.revision
        if sent.revision and hiding.revision:
            if hiding.row.get("deleted") or (
                is_whole(sent.row) and not is_whole(hiding.row) and sent.number > hiding.number
            ):
                return False
            if sent.row.get("deleted") or (
                is_whole(hiding.row) and not is_whole(sent.row) and sent.number < hiding.number
            ):
                return True
        elif sent.revision and sent.number > hiding.number:
            if sent.revision <= self.revision_surely_followed_by(hiding):
                return False
        elif hiding.revision and hiding.revision <= self.highest_revision_before(sent):
            return True
        return (sent.made, sent.number) > (hiding.made, hiding.number)

    def overrules(self, sent, hiding, field):
        if sent is hiding or not self.may_be_newer(sent, hiding):
            return False
        if field == "deleted":
            return "content" in sent.row or bool(
                "title" in sent.row and (sent.revision or not hiding.row.get("had_text"))
            )
        # What comes too late for a deletion is about another text than any that follows the deletion.
        return is_whole(sent.row) or field in sent.row or (sent.row.get("deleted") and sent.number < hiding.number)

    def standing(self, field, value):
        return [
            hiding
            for hiding in self.sent
            if hiding.row.get(field) == value and not any(self.overrules(sent, hiding, field) for sent in self.sent)
        ]

    @invariant()
    def shows_nothing_that_is_hidden(self):
        if (article := self.stored().get("a")) is None:
            return
        assert not self.is_synced_away
        assert not self.standing("deleted", True)
        for field, (hiding_value, _) in GUARDS.items():
            assert article.get(field) == hiding_value or not self.standing(field, hiding_value)

    @initialize(row=joined(articles, revisions))
    def start_with_a_public_article(self, row):
        self.save_a_file(row, for_later=False)

    @rule(row=hiding_rows, by_feed=st.booleans(), then=st.lists(file_rows | headlines, max_size=2))
    def hide_it_and_write_what_is_old_again(self, row, by_feed, then):
        """Runs that hide the article and then write to it are too rare if they are left to chance."""
        backup = self.backup()
        if by_feed or not (is_whole(row) or "deleted" in row):
            self.send(row, by_service=False)
        else:
            self.save_a_file(row, for_later=False)
        self.index_file(backup)
        self.is_synced_away = False
        self.shows_nothing_that_is_hidden()
        for file, earlier in self.files[-3:] + self.files[:1]:
            self.index_saved(file, earlier)
            self.shows_nothing_that_is_hidden()
            if "revision" in earlier:
                self.send(earlier, by_service=False)
                self.shows_nothing_that_is_hidden()
        for later in then:
            self.save_a_file(later, for_later=False)
            self.shows_nothing_that_is_hidden()

    @rule(row=hiding_fields, text=texts)
    def hide_it_delete_it_and_correct_its_text(self, row, text):
        for line in (row, {"deleted": True}, {"content": text}):
            self.send(line, by_service=False)

    @rule(row=live_rows, by_service=st.booleans())
    def send(self, row, by_service):
        self.note(row, time.time())
        if by_service:
            with closing(Writer(self.folder, DEFAULT_OPTIONS)) as writer:
                assert writer.documents([{"id": "a"} | row])[0]["outcome"] != "refused"
        else:
            self.send_to_feed([{"id": "a"} | row])

    @precondition(lambda self: self.stored())
    @rule(then=st.sampled_from([{"title": "Dam"}, None]))
    def delete(self, then):
        self.note({"deleted": True, "had_text": bool(self.stored()["a"]["content"])}, time.time())
        delete_ids(self.folder, ["a"])
        if then:
            self.send(then, by_service=False)

    @rule(row=file_rows, for_later=st.booleans())
    def save_a_file(self, row, for_later):
        self.files.append((self.saved([{"id": "a"} | row]), row))
        if not for_later:
            self.index_saved(*self.files[-1])

    @precondition(lambda self: self.files)
    @rule(data=st.data(), sync=st.booleans())
    def index_an_earlier_file(self, data, sync):
        self.index_saved(*data.draw(st.sampled_from(self.files)), sync)

    def index_saved(self, file, row, sync=False):
        self.note(row, file.stat().st_mtime)
        self.index_file(file, sync)

    @precondition(lambda self: self.stored())
    @rule()
    def sync_without_it(self):
        self.index_file(self.saved([]), sync=True)
        self.has_synced = self.is_synced_away = True

    @rule()
    def back_up(self):
        self.backups.append(self.backup())

    @precondition(lambda self: self.backups)
    @rule(data=st.data(), is_copied=st.booleans())
    def restore_over_it(self, data, is_copied):
        backup, before = data.draw(st.sampled_from(self.backups)), self.stored()
        if is_copied:
            backup.touch()
        self.index_file(backup)
        assert self.stored() == before or self.has_synced
        self.is_synced_away = False

    @rule(data=st.data())
    def move_to_a_new_index(self, data):
        """The new index may start from an earlier backup."""
        before, backup = self.stored(), self.backup()
        self.folder = self.new_folder()
        if earlier := data.draw(st.sampled_from([None, *self.backups])):
            self.index_file(earlier)
        self.index_file(backup)
        assert self.stored() == before

    @rule(has_revision=st.booleans(), by_feed=st.booleans())
    def a_newer_whole_row_publishes(self, has_revision, by_feed):
        newest = max((each.revision or 0 for each in self.sent), default=0)
        row = {"title": "Weir", "content": "The weir is mended."} | ({"revision": newest + 1} if has_revision else {})
        if by_feed:
            self.send(row, by_service=False)
        else:
            self.save_a_file(row, for_later=False)
        assert self.stored() == {"a": {"id": "a"} | row}

    @precondition(lambda self: self.stored())
    @rule(field=st.sampled_from(sorted(GUARDS)))
    def a_line_with_no_revision_lifts_its_own_guard(self, field):
        before, line = self.stored()["a"], {field: GUARDS[field][1]}
        self.send(line, by_service=False)
        assert self.stored() == {"a": before | line}

    @precondition(lambda self: is_whole(self.stored().get("a", {})) and self.stored()["a"]["content"])
    @rule()
    def the_export_undoes_a_sync(self):
        newest = max((each.revision or 0 for each in self.sent), default=0)
        self.save_a_file(self.stored()["a"] | {"revision": newest + 1}, for_later=False)
        before = self.stored()
        self.sync_without_it()
        self.index_saved(*self.files[-1])
        assert self.stored() == before


def is_whole(row):
    return row.keys() >= {"title", "content"}


TestRowsInAnyOrder = RowsInAnyOrder.TestCase
TestRowsInAnyOrder.settings = settings(max_examples=20, stateful_step_count=15, phases=[Phase.generate])
TestNothingHiddenIsShown = NothingHiddenIsShown.TestCase
TestNothingHiddenIsShown.settings = settings(max_examples=50, stateful_step_count=10, phases=[Phase.generate])
