import json
import re
from collections import Counter

import pytest

from haystack_fbc import FBCError
from haystack_fbc_training.data.sources import read_data

PAIRS = [('A ferry, "Tern", burned.', "A boat caught fire.", True), ("Rain fell.", "Shares rose.", False)]
FORMS = {
    "named.jsonl": "".join(json.dumps({"text_a": a, "text_b": b, "label": label}) + "\n" for a, b, label in PAIRS),
    "named.csv": "sentence1,sentence2,label\n"
    '"A ferry, ""Tern"", burned.",A boat caught fire.,1\nRain fell.,Shares rose.,0',
    "named.tsv": "Label\tText A\tText B\r\n"
    'yes\tA ferry, "Tern", burned.\tA boat caught fire.\r\n0\tRain fell.\tShares rose.',
    "lcqmc.txt": '\ufeffA ferry, "Tern", burned.\tA boat caught fire.\t1\n\nRain fell.\tShares rose.\t0\n',
    "semicolons.tsv": '"A ferry, ""Tern"", burned.";A boat caught fire.;1;\r\nRain fell.;Shares rose.;0;\r\n',
    "aan.csv": '1,"\x01A ferry, ""Tern"", burned.",A boat caught fire.\x01\n0,Rain fell.,Shares rose.\n',
}
CNSE_HEADER = (
    "label|doc_id1|doc_id2|title1|title2|content1|content2|keywords1|keywords2|main_keywords1|main_keywords2"
    "|ner_keywords1|ner_keywords2|ner1|ner2|category1|category2|time1|time2\n"
)
CNSE_ROW = (
    '1|7|9|渡轮 起火|iPhone X 上市|" 渡轮 昨天 起火 。 无人 受伤 。|新 手机'
    "|a|b|c|d|1,2,3,4,5,6,7,8,9|苹果|e|f|4|5|1480000000000|0\n"
)


@pytest.fixture
def read(tmp_path):
    def read(files, **options):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode())
        return read_data([tmp_path / name for name in files], **options).pairs

    return read


def numbered(count):
    return "".join(f"left {at}\tright {at}\t{at % 2}\n" for at in range(count))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_pairs(read, name):
    assert [(*(side.content for side in pair.sides), pair.label) for pair in read({name: FORMS[name]})] == PAIRS


def test_citation_sets_have_long_fields_and_marked_sentences(read):
    (pair,) = read({"test.csv": f"0,first one\x01second one,{'x' * 200_000}\n"})
    assert (pair.sides[0].content, len(pair.sides[1].content)) == ("first one\n\nsecond one", 200_000)


@pytest.mark.parametrize("header", [CNSE_HEADER, ""])
def test_cnse_is_read_with_its_header_or_without(read, header):
    first, second = read({"train.txt": header + CNSE_ROW})[0].sides
    assert first.content == '"渡轮昨天起火。无人受伤。'
    assert first.meta == {"title": "渡轮起火", "keywords": list("12345678"), "date": "2016-11-24T15:06:40+00:00"}
    assert second.meta == {"title": "iPhone X上市", "keywords": ["苹果"]}


def test_one_cnse_file_is_divided_as_published(read):
    splits = Counter(pair.split for pair in read({"same_event_doc_pair.txt": CNSE_HEADER + CNSE_ROW * 20}))
    assert splits == {"train": 12, "dev": 4, "test": 4}


def test_dev_is_held_out_of_train_by_text(read):
    pairs = read({"train.tsv": numbered(50) + numbered(50).replace("right", "other"), "test.tsv": "a\tb\t1\n"})
    assert Counter(pair.split for pair in pairs) == {"train": 90, "dev": 10, "test": 1}
    train, dev = ({pair.sides[0].content for pair in pairs if pair.split == split} for split in ("train", "dev"))
    assert not train & dev


def test_a_test_pair_that_is_also_in_train_is_counted(read, logged):
    read({"train.tsv": numbered(4), "dev.tsv": "a\tb\t1\n", "test.tsv": "right 1\tleft 1\t1\n" + numbered(5)})
    assert "5 test pairs are also in train" in logged.text


def test_pairs_of_ids_are_looked_up_and_unknown_ones_counted(read, examples_file, articles, logged):
    header, unknown = "id_a,id_b,label\n", "cup-final,gone,0\n"
    (pair,) = read({"a.csv": header + "cup-final,cup-parade,1\n" + unknown * 2}, documents=[examples_file])
    assert pair.sides[1].content == articles["cup-parade"].content
    assert "2 pairs name ids" in logged.text
    with pytest.raises(FBCError, match="all 1 pairs name unknown ids"):
        read({"a.csv": header + unknown}, documents=[examples_file])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", "a\tb\t1\nc\td\t2\n", "a.tsv, line 2: the label must be 0 or 1, not '2'"),
        ("test.tsv", "a\tb\nc\td\n", "test.tsv, line 1: the pair has no label"),
        ("test.csv", "sentence1,sentence2,label\na,b,\n", "test.csv, line 2: the pair has no label"),
        ("a.csv", "1,a,b\n0,a,b,c\n", "a.csv, line 2: 4 cells"),
        ("a.jsonl", '{"text_a": "a", "label": 1}', "a.jsonl, line 1: a pair needs text_a and text_b"),
        ("a.jsonl", '{"id_a": "a", "id_b": "b", "label": 1}', "--documents"),
        ("a.txt", CNSE_ROW + "1|2|3\n", "a.txt, line 2: 3 cells"),
        ("a.tsv", "", "there are no pairs"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(read, name, text, message):
    with pytest.raises(FBCError, match=re.escape(message)):
        read({name: text})


def test_negatives_that_reuse_texts_leave_a_usable_split(read):
    rows = (f"left {at}\tright {(at + step) % 110}\t{int(step == 0)}\n" for at in range(110) for step in range(3))
    pairs = read({"pairs.tsv": "".join(rows)})
    counts = Counter((pair.split, pair.label) for pair in pairs)
    assert counts["dev", True] == counts["test", True] == 11
    assert counts["dev", False] == counts["test", False] == 22
