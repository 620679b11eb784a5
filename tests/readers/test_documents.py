import csv
import gzip
import io
import json
import re

import pytest

from haystack_fbc.errors import InputError
from haystack_fbc.readers.documents import find_sources, read_documents
from haystack_fbc.readers.row import ReadOptions
from haystack_fbc.text.fields import as_ids
from tests.helpers import stored, write_rows

ROWS = [
    {"id": "a", "title": "Café fire", "content": 'It burned, "badly".\nNobody; was hurt.', "date": "2025-03-14"},
    {"id": "b", "title": "Flood", "content": "x" * 140_000, "date": "2025-03-15"},
]


def as_csv(delimiter=",", header=tuple(ROWS[0])):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([header, *(row.values() for row in ROWS)])
    return text.getvalue()


def read(tmp_path, name, text, encoding=None, date_order=None, **columns):
    options = ReadOptions(encoding=encoding, date_order=date_order, columns=columns)
    data = text.encode() if isinstance(text, str) else text
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("l.gz") else data)
    (source,), _ = find_sources([tmp_path / name])
    return [{"id": each.id, "content": each.content, **each.meta} for each in read_documents(source, options)]


JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)
FORMS = {
    "plain.jsonl": JSONL,
    "zipped.jsonl.gz": JSONL,
    "windows.jsonl": "\ufeff" + JSONL.replace("}\n", "}\r\n\r\n"),
    "list.json": json.dumps(ROWS, indent=2),
    "lines.json": JSONL,
    "plain.csv": as_csv(),
    "semicolons.CSV": "\ufeffExport of March\r\n\r\n" + as_csv(";") + ";;;\r\n",
    "tabs.tsv": as_csv("\t"),
    "fenced.csv": f"```csv\n{as_csv()}```\n",
    "fenced.tsv": "~~~\n" + as_csv("\t") + "~~~",
    "names.csv": as_csv(header=("ID", "Headline", " Body", "Published")),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_documents(tmp_path, name):
    assert read(tmp_path, name, FORMS[name]) == ROWS


def test_a_long_json_list_is_read_across_blocks(tmp_path):
    rows = [{"id": str(at), "content": "é" * (at % 700 + 1), "flag": True, "size": 1.5e-3} for at in range(900)]
    assert read(tmp_path, "long.json", json.dumps(rows)) == rows


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"content": "x"}\n\n{"content": \n', "a.jsonl, line 3: not valid JSON"),
        ("a.jsonl", '{"content": "x"}\n[1]\n', "a.jsonl, line 2: expected a JSON object"),
        ("a.jsonl", '{"id": 1, "words": "x"}\n', "line 1: no content or title among the fields id, words"),
        ("a.jsonl", '{"content": ["x"]}\n', "line 1: content must be text"),
        ("a.json", '[\n{"content": "x"},\n{"content": x}\n]', "a.json, line 3: not valid JSON"),
        ("a.json", '[\n{"content": "x"},\n', "a.json, line 3: not valid JSON"),
        ("a.csv", 'id,content\n1,"two\nlines"\n2,a,b\n', "a.csv, line 4: 3 cells under 2 columns"),
        ("a.csv", 'id,content\n1,"open\n2,b\n', "a.csv, line 2: the quotes do not pair up"),
        ("a.csv", "content,date\nx,01/02/2024\n", "line 2: The date '01/02/2024' could be"),
        ("a.csv", "a,b\n1,2\n", "has no header"),
        ("a.csv", "content\ncafé\n".encode("cp1252"), "--encoding"),
        ("a.csv.gz", gzip.compress(b"content\nx\n")[:-6], "cut short"),
        ("a.odt", "", "no known kind"),
        ("a.pdf", "", "no PDF file"),
        ("a.docx", "x", "no Word file"),
        ("a.xlsx", "x", "no Excel file"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, name, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path, name, text)


def test_another_encoding_is_read_when_named(tmp_path):
    assert read(tmp_path, "a.csv", as_csv().encode("cp1252"), "cp1252") == ROWS


def test_odd_values_and_columns_harm_nothing(tmp_path):
    first, second = read(tmp_path, "a.jsonl", '{"id": 7, "title": 1984, "fbc": 1}\n{"title": NaN, "text": "x \\ud83d"}')
    assert first == {"id": "7", "content": "", "title": "1984", "fbc_column": 1}
    assert second == {"id": second["id"], "content": "x \ufffd"}
    assert read(tmp_path, "b.jsonl", '{"body": "x \\ud83d"}') == [second]


def test_a_folder_gives_its_text_files_and_lists_the_rest(tmp_path):
    (tmp_path / "city").mkdir()
    (tmp_path / "city" / "fire.txt").write_text("Ferry burns\n\nIt burned.")
    (tmp_path / "note.md").write_text("Only a sentence.\n\nAnd another.")
    (tmp_path / "photo.jpg").write_text("")
    (tmp_path / ".hidden.txt").write_text("x")
    sources, others = find_sources([tmp_path])
    found = [(each.id, each.meta) for source in sources for each in read_documents(source)]
    assert found == [("city/fire.txt", {"title": "Ferry burns"}), ("note.md", {})]
    assert others == [tmp_path / "photo.jpg"]


@pytest.mark.parametrize(
    ("name", "text", "contents"),
    [
        ("a.csv", 'content\n"id,title,date"\n', ["id,title,date"]),
        ("a.csv", 'id,content\n1,"Run:\n```\nmake\n```"\n2,```\n', ["Run:\n```\nmake\n```", "```"]),
        ("a.tsv", '```tsv\nid\tcontent\n1\t"Open quote\n```\n', ['"Open quote']),
        ("a.csv", "Date\n\nid;content\n1;x\n", ["x"]),
        (
            "a.tsv",
            'id\tcontent\n1\t"Open quote\n2\t"Yes," he said\n3\t"A ""b"""\n',
            ['"Open quote', '"Yes," he said', 'A "b"'],
        ),
        ("a.jsonl", '{"id": "a"}\n{"id": "b", "body": "x"}\n', ["", "x"]),
    ],
)
def test_text_is_not_taken_for_a_header_or_for_quoting(tmp_path, name, text, contents):
    assert [each["content"] for each in read(tmp_path, name, text)] == contents


@pytest.mark.parametrize(
    ("given", "date"), [("N/A", None), ("0000-00-00 00:00:00", None), (2020.0, "2020"), ("2020年3月", "2020-03")]
)
def test_placeholder_and_partial_dates(tmp_path, given, date):
    assert read(tmp_path, "a.jsonl", json.dumps({"content": "x", "date": given}))[0].get("date") == date


def test_two_text_files_never_share_an_id(tmp_path):
    for month in ("may", "june"):
        (tmp_path / month).mkdir()
        (tmp_path / month / "1.txt").write_text(month)
    with pytest.raises(InputError, match=r"both get the id '1\.txt'"):
        find_sources([tmp_path / "may", tmp_path / "june"])


def test_options_name_unusual_columns_and_settle_a_dates_order(tmp_path):
    text = "slug;hed;copy;out\na;Fire;It burned.;01/02/2024\n"
    names = {"id": "slug", "title": "HED", "body": "copy", "date": "out"}
    with pytest.raises(InputError, match="--date-order"):
        read(tmp_path, "a.csv", text, **names)
    for order, date in (("dmy", "2024-02-01"), ("mdy", "2024-01-02")):
        expected = {"id": "a", "title": "Fire", "content": "It burned.", "date": date}
        assert read(tmp_path, "a.csv", text, date_order=order, **names) == [expected]
    with pytest.raises(InputError, match="no row fills 'when', which --date-field names"):
        read(tmp_path, "a.csv", text, **names | {"date": "when"})


def test_an_apis_answer_is_unwrapped_and_dots_lead_into_it(tmp_path):
    answer = json.dumps({"total": 1, "posts": [{"id": 1, "content": {"shown": "It burned."}}]})
    with pytest.raises(InputError, match=r"--body-field names another column, or a part of one"):
        read(tmp_path, "a.json", answer)
    assert read(tmp_path, "a.json", answer, body="content.shown")[0]["content"] == "It burned."


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Title,Archive export,\nid,headline,body\na,Fire,It burned.\n"),
        ("a.csv", "Fields: id, title, body\nid,title,body\na,Fire,It burned.\n\ufeffid,title,body\n"),
        ("a.json", '{"title": "My feed", "items": [{"id": "a", "title": "Fire", "body": "It burned."}]}'),
        ("a.json", '{"response": {"results": [{"id": "a", "title": "Fire", "body": "It burned."}]}}'),
    ],
)
def test_what_stands_around_the_rows_is_no_row(tmp_path, name, text):
    assert read(tmp_path, name, text) == [{"id": "a", "title": "Fire", "content": "It burned."}]


def test_a_flag_is_no_date_and_a_named_offset_keeps_its_sign(tmp_path):
    row = {
        "content": "x",
        "published": True,
        "publishedAt": "Tue Mar 04 2025 18:00:00 GMT-0800 (Pacific Standard Time)",
    }
    (document,) = read(tmp_path, "a.jsonl", json.dumps(row))
    assert (document["date"], document["published"]) == ("2025-03-04T18:00:00-08:00", True)


def test_rows_without_ids_stay_apart(tmp_path):
    rows = read(tmp_path, "a.csv", "id,title,date\nNULL,Weather,2020-01-01\nNULL,Weather,2020-01-02\n")
    assert len({each["id"] for each in rows} - {"NULL"}) == 2


def test_a_whole_number_is_one_id_however_json_writes_it(tmp_path):
    rows = read(
        tmp_path, "a.jsonl", "".join(f'{{"id": {id_}, "body": "x"}}\n' for id_ in ("7.0", "7e0", "7.5", '"7.0"'))
    )
    assert [row["id"] for row in rows] == ["7", "7", "7.5", "7.0"]
    assert as_ids([7.0, 8, "9.0"]) == ["7", "8", "9.0"]


def test_a_document_that_was_stored_as_7_point_0_moves_to_7(command, tmp_path):
    row, index = {"title": "Fire", "content": "It burned."}, tmp_path / "index"
    command("index", write_rows(tmp_path / "old.jsonl", row | {"id": "7.0"}), "--index", index)
    command("index", write_rows(tmp_path / "new.jsonl", row | {"id": 7.0}), "--index", index)
    assert stored(command, index).keys() == {"7"}
