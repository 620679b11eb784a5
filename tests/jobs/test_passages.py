"""What an author does with a draft: ask by sentence, check it, and find like papers."""

import json

import pytest
from pybtex.database import parse_string

from tests.helpers import ROOT, found, related, write_rows

EXTRA = """
@article{gas, title={CO<sub>2</sub> with <sup>14</sup>C}, author={Halloran-Pike, Jo}, year=2001}
@article{vale2021, title={Moss: A Library for Counting Lichen}, author={Vale, Ada and Oduya, Marta and Orm, Bo},
  year=2021, journal={Rock Life}, references={tessel2015}}
@article{tessel2015, title={Snow load on timber roofs}, author={Tessel, Jan}, year=2015,
  abstract={We measure how snow load bends timber roofs over ten winters.}}
@article{tessel2024, title={Snow load on steel roofs}, author={Tessel, Jan and Brandt, Eva}, year=2024,
  abstract={We measure how snow load bends steel roofs over five winters.}}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    from haystack_fbc.cli.indexing import Target, index_files
    from haystack_fbc.readers.row import DEFAULT_OPTIONS

    folder = tmp_path_factory.mktemp("authors")
    (folder / "extra.bib").write_text(EXTRA)
    target = Target(index=str(folder / "library"), model="citations", entities="rules", options=DEFAULT_OPTIONS)
    files = [ROOT / "examples" / "library.bib", folder / "extra.bib"]
    index_files(files, target, rebuild=False, sync=False, dry_run=False)
    return folder / "library"


def by_sentence(command, library, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return related(command, library, "--file", tmp_path / name, "--by", "sentence")


@pytest.mark.parametrize(
    ("name", "gap"),
    [("a.tex", r"~\cite{}"), ("a.tex", " [CITE]"), ("a.md", " [@?]"), ("a.txt", " [citation needed]")],
)
def test_each_gap_gets_a_list_of_its_own(command, library, tmp_path, name, gap):
    text = f"Timber roofs bend under snow{gap}, and lichen can be counted{gap}. We then turn to other matters entirely."
    first, second, last = by_sentence(command, library, tmp_path, name, text)
    assert (found(first)[0], found(second)[0]) == ("tessel2015", "vale2021")
    assert first["text"] == second["text"] == "Timber roofs bend under snow, and lichen can be counted."
    assert (first["text"][: first["gap"]], last["gap"]) == ("Timber roofs bend under snow", None)
    assert last["place"].endswith("line 1, sentence 2")


@pytest.mark.parametrize(
    ("sentence", "named"),
    [
        ("We weighed the snow on timber roofs with Moss in winter.", "vale2021"),
        ("Vale et al. weighed the snow on timber roofs.", "vale2021"),
        ("Timber roofs were weighed as Tessel and Brandt did it.", "tessel2024"),
        ("Steel roofs bend, as Tessel (2015) had guessed.", "tessel2015"),
    ],
)
def test_a_work_that_the_sentence_names_comes_first(command, library, tmp_path, sentence, named):
    (answer,) = by_sentence(command, library, tmp_path, "a.txt", sentence)
    scores = [each["score"] for each in answer["related"]]
    assert (found(answer)[0], scores) == (named, sorted(scores, reverse=True))


def test_a_bare_name_is_a_key_only_if_the_library_has_it(command, library, tmp_path):
    text = "As @tessel2015 showed, and @coastguard2024 posted, snow bends timber roofs."
    (answer,) = by_sentence(command, library, tmp_path, "a.md", text)
    assert (answer["text"], answer["related"][0]["cited"]) == (text, True)
    assert "tessel2015" not in found(related(command, library, "--file", tmp_path / "a.md", "--exclude-cited")[0])
    assert command("check", "--index", library, (tmp_path / "a.md").rename(tmp_path / "a.txt"))[0] == 0


def test_check_finds_unknown_keys_poor_fits_and_uncited_sentences(command, library, tmp_path):
    (draft := tmp_path / "a.tex").write_text(
        r"""Snow load bends timber roofs over many winters~\cite{tessel2015,nobody1999}.

        Auctions with budgets reach an equilibrium only if every bidder knows the reserve price~\cite{folding2020}.

        We measure how snow load bends steel roofs over five winters, as Tessel and Brandt did."""
    )
    code, output, _ = command("check", "--index", library, draft, "--json")
    findings = [(each["kind"], each["key"] or each["paper"]["id"]) for each in map(json.loads, output.splitlines())]
    assert findings == [("unknown-key", "nobody1999"), ("poor-fit", "folding2020"), ("uncited", "tessel2024")]
    assert code == 1
    assert "1 unknown key, 1 doubtful citation, 1 uncited sentence." in command("check", "--index", library, draft)[1]
    draft.write_text(draft.read_text().replace(",nobody1999", ""))
    assert command("check", "--index", library, draft, "--html", tmp_path / "a.html")[0] == 0
    assert "folding2020 does not seem to fit here." in (tmp_path / "a.html").read_text("utf-8")


def test_similar_finds_later_papers_and_the_default_says_why_it_does_not(command, library):
    code, output, messages = command("related", "--index", library, "--id", "tessel2015", "--after", "2022", "--json")
    assert (code, found(json.loads(output)), "--find similar" in messages) == (0, [], True)
    assert found(related(command, library, "--id", "tessel2015", "--find", "similar")[0])[0] == "tessel2024"


def test_several_ids_give_one_list(command, archive):
    (answer,) = related(command, archive, "--id", "ferry-fire", "--id", "tram-vote", "--top-k", 6)
    assert answer["query"] == ["ferry-fire", "tram-vote"]
    assert {each["evidence"]["closest_to"] for each in answer["related"]} == {"ferry-fire", "tram-vote"}
    assert not {"ferry-fire", "tram-vote"} & set(found(answer))


def test_every_view_shows_who_wrote_a_paper_and_who_cites_it(command, library, tmp_path):
    asking = ("related", "--index", library, "--text", "Counting lichen on timber roofs under snow load.")
    by_id = {each["id"]: each for each in json.loads(command(*asking, "--json")[1])["related"]}
    paper = {name: by_id["vale2021"][name] for name in ("authors", "year", "venue", "key")}
    assert paper == {
        "authors": ["Vale, Ada", "Oduya, Marta", "Orm, Bo"],
        "year": 2021,
        "venue": "Rock Life",
        "key": "vale2021",
    }
    assert by_id["tessel2015"]["evidence"]["citing_papers"][0]["title"].startswith("Moss")
    command(*asking, "--html", tmp_path / "a.html")
    for view in (command(*asking)[1], (tmp_path / "a.html").read_text("utf-8")):
        assert "Vale et al., 2021, Rock Life" in view
        assert "Moss: A Library" in view.partition("Cited by")[2]


def test_ids_that_would_share_a_key_get_one_each(command, tmp_path):
    rows = [{"id": id_, "title": f"Snow load {id_}", "authors": [{"name": "Ada Vale"}]} for id_ in ("x y", "x_y")]
    command("index", write_rows(tmp_path / "a.jsonl", *rows), "--index", tmp_path / "i", "--preset", "citations")
    entries = parse_string(
        command("related", "--index", tmp_path / "i", "--text", "Snow", "--bibtex")[1], "bibtex"
    ).entries
    assert [str(entry.persons["author"][0]) for entry in entries.values()] == ["Vale, Ada"] * 2
    (tmp_path / "a.md").write_text(" ".join(f"Snow load was measured here [@{key}]." for key in entries))
    assert command("check", "--index", tmp_path / "i", tmp_path / "a.md")[0] == 0


def test_by_gap_answers_and_embeds_only_the_gaps(command, library, tmp_path, network_rows):
    others = " ".join(f"Matter number {at} has nothing to do with it." for at in range(30))
    (tmp_path / "a.md").write_text(f"# Roofs\n\nTimber roofs bend under snow [CITE].\n\n{others}")
    (gap,) = related(command, library, "--file", tmp_path / "a.md", "--by", "gap", "--fast")
    rows_for_the_gap = len(network_rows)
    assert gap == related(command, library, "--file", tmp_path / "a.md", "--by", "sentence", "--fast")[0]
    assert 10 * rows_for_the_gap < len(network_rows)
    code, _, messages = command("related", "--index", library, "--text", others, "--by", "gap")
    assert (code, "marks no gap" in messages) == (1, True)


@pytest.mark.parametrize("going_on", [" weigh the snow on timber roofs.", "'s roofs bend under the snow."])
def test_a_citation_that_opens_a_sentence_is_that_sentences(command, library, tmp_path, going_on):
    text = f"Lichen has been counted by Vale et al.~\\cite{{vale2021}} for years.\n\\citet{{tessel2015}}{going_on}"
    assert [each["cites"] for each in by_sentence(command, library, tmp_path, "a.tex", text)] == [
        ["vale2021"],
        ["tessel2015"],
    ]


def test_check_knows_other_keys_and_cross_references_and_fails_a_bare_key(command, tmp_path):
    (tmp_path / "a.bib").write_text("@misc{vale, ids = {silt, weirs}, title = {Silt below weirs}}")
    assert "--fill-from" in command("index", tmp_path / "a.bib", "--index", tmp_path / "i")[2]
    (tmp_path / "a.qmd").write_text("Weirs trap silt [@weirs], as [@fig-depth] shows. @mistyped agrees with it.")
    code, output, _ = command("check", "--index", tmp_path / "i", tmp_path / "a.qmd", "--json")
    findings = map(json.loads, output.splitlines())
    assert [(each["key"], each["text"]) for each in findings if each["kind"] == "unknown-key"] == [
        ("mistyped", "@mistyped agrees with it.")
    ]
    assert code == 1


@pytest.mark.parametrize(
    ("ending", "is_uncited"),
    [
        ("(Tessel 2024)", False),
        ("(Tessel et al., 2024b, p. 3)", False),
        ("as in Tessel (2024)", False),
        ("[2, 5]", False),
        ("(since 2019)", True),
    ],
)
def test_a_citation_in_plain_text_is_one(command, library, tmp_path, ending, is_uncited):
    sentence = "Like Tessel and Brandt, we measure how snow load bends steel roofs over five winters"
    (draft := tmp_path / "a.txt").write_text(f"{sentence} {ending}.")
    assert ('"uncited"' in command("check", "--index", library, draft, "--json")[1]) == is_uncited


@pytest.mark.parametrize(
    ("text", "paper"),
    [
        ("Snow load bends timber roofs over winters [@tessel2015]. Lichen is counted [CITE].", "vale2021"),
        ("A library counts lichen [@vale2021]. Timber roofs bend [CITE].", "tessel2015"),
        ("Snow load bends timber roofs over ten winters. This is known [CITE].", "tessel2015"),
    ],
)
def test_a_gap_is_for_its_own_sentence_unless_that_points_back(command, library, tmp_path, text, paper):
    assert found(by_sentence(command, library, tmp_path, "a.md", text)[-1])[0] == paper


def test_a_finding_gives_its_file_line_and_column_and_the_nearest_key(command, library, tmp_path, monkeypatch):
    (tmp_path / "paper").mkdir()
    (tmp_path / "paper" / "a.tex").write_text("\\input{roofs}")
    (tmp_path / "paper" / "roofs.tex").write_text("Roofs.\nThey bend.\nSo~\\cite{Tessel2051,\n  zzz}.")
    monkeypatch.chdir(tmp_path)
    lines = command("check", "--index", library, "paper/a.tex")[1].splitlines()
    assert [line for line in lines if "error" in line] == [
        "paper/roofs.tex:3:10: error: The library has no Tessel2051. Did you mean tessel2015?",
        "paper/roofs.tex:4:3: error: The library has no zzz.",
    ]
    first = json.loads(command("check", "--index", library, "paper/a.tex", "--json")[1].splitlines()[0])
    assert [first[name] for name in ("file", "line", "column", "nearest")] == ["paper/roofs.tex", 3, 10, "tessel2015"]
    assert first["place"] == "roofs.tex, line 3"


def test_a_retracted_paper_is_a_finding_also_after_the_next_run(command, tmp_path):
    (library := tmp_path / "a.bib").write_text(
        """@misc{alex, title={Silt}, doi={10.5555/a}} @misc{ref, title={Fish}, doi={10.5555/b}}
        @misc{own, title={RETRACTED: Weirs}} @misc{sound, title={Retracted claws}, doi={10.5555/c}}"""
    )
    work = {"display_name": "A", "publication_year": 2019}
    dump = write_rows(
        tmp_path / "works.jsonl",
        work | {"id": "W1", "doi": "https://doi.org/10.5555/a", "is_retracted": True},
        work | {"id": "W2", "doi": "https://doi.org/10.5555/c", "is_retracted": False},
        {"DOI": "10.5555/b", "title": ["Fish"], "updated-by": [{"type": "retraction"}]},
    )
    (draft := tmp_path / "a.md").write_text("So [@alex; @ref; @own; @sound].")
    for filling in (["--fill-from", dump], []):
        command("index", library, "--index", tmp_path / "i", *filling)
        code, output, _ = command("check", "--index", tmp_path / "i", draft, "--json")
        findings = [(finding["kind"], finding["key"]) for finding in map(json.loads, output.splitlines())]
        assert findings == [("retracted", "alex"), ("retracted", "ref"), ("retracted", "own")]
        assert code == 0
    assert "(RETRACTED, alex)" in command("search", "--index", tmp_path / "i", "silt")[1]


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ("Tessel and Brandt", ["tessel2024"]),
        ("tessel & brandt (2024)", ["tessel2024"]),
        ("Vale et al., 2021", ["vale2021"]),
        ("Halloran-Pike et al.", ["gas", "neighbours2018"]),
        ("Halloran-Pike's CO2", ["gas"]),
        ("co₂ 14C", ["gas"]),
        ('"Tessel and Brandt"', []),
    ],
)
def test_a_paper_is_found_as_it_is_cited(command, library, words, ids):
    answer = json.loads(command("search", "--index", library, words, "--json")[1])
    assert sorted(paper["id"] for paper in answer["results"]) == ids


def test_text_on_the_command_line_is_a_papers_source_only_for_a_library(command, library, archive):
    text = "Snow load bends \\emph{timber} roofs over many long winters~\\cite{tessel2015}. % Ask about lichen."
    (for_papers,), (for_news,) = (
        related(command, index, "--text", text, "--by", "paragraph") for index in (library, archive)
    )
    assert for_papers["text"] == "Snow load bends timber roofs over many long winters."
    assert for_news["text"].endswith("% Ask about lichen.")
