import gzip
import json
import sys
from contextlib import suppress
from datetime import datetime

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from haystack_fbc import FBCError
from haystack_fbc.jobs.searcher import pasted
from haystack_fbc.readers.documents import Source, read_documents
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.formats import detect_format
from tests.helpers import stored

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
TITLE, FIRST, SECOND = "Pruning Graphs", "Graphs are large.", "We keep 5% of the edges."


def read(path):
    return list(read_documents(Source(path, path.name)))


def write_pdf(path, *pages):
    with rc_context({"pdf.fonttype": 42}), PdfPages(path) as pdf:
        for lines in pages:
            figure = Figure()
            for at, line in enumerate(lines):
                figure.text(0.05, 0.9 - 0.1 * at, line)
            pdf.savefig(figure)


def latex(folder):
    (folder / "parts").mkdir()
    (folder / "parts" / "method.tex").write_text("\n\n" + r"We keep 5\% of the \emph{edges}~\citep[p.~3]{elm, ash}.")
    (folder / "draft.tex").write_text(
        r"""\documentclass{article}
\title{Pruning Graphs}
\begin{document}
\maketitle
Graphs are large \cite{oak}. % Hidden \cite{hidden}

%\input{parts/method}
\input{parts/method}
\begin{thebibliography}{9}
\bibitem{oak} Hidden.
\end{thebibliography}
\end{document}
Hidden.""".replace(r" \cite{oak}", r"~\cite{oak}")
    )
    return folder / "draft.tex", ["draft.tex, line 5", "parts/method.tex, line 3"]


def markdown(folder):
    (folder / "draft.md").write_bytes(
        b"---\r\ntitle: Pruning Graphs\r\n---\r\n\r\nGraphs are [large](https://example.org) [@oak].\r\n\r\n"
        b"<!-- Hidden [@hidden] -->\r\n\r\nWe keep 5% of the **edges** [see @elm, p. 3; @ash].\r\n\r\n"
        b"```\r\nHidden\r\n```\r\n\r\n## References\r\n\r\nOak, A. (2017). Hidden.\r\n"
    )
    return folder / "draft.md", ["line 5", "line 9"]


def word(folder):
    document = docx.Document()
    document.add_heading(TITLE, 0)
    first = document.add_paragraph("Graphs are large [@oak].")
    document.add_comment(first.runs, "Hidden")
    second = document.add_paragraph("We keep ")._p
    second.append(parse_xml(f'<w:del {W} w:id="1"><w:r><w:delText>Hidden</w:delText></w:r></w:del>'))
    second.append(parse_xml(f'<w:ins {W} w:id="2"><w:r><w:t>5% of the edges [@elm; @ash].</w:t></w:r></w:ins>'))
    document.add_heading("References", 1)
    document.add_paragraph("Oak, A. (2017). Hidden.")
    document.save(folder / "draft.docx")
    return folder / "draft.docx", ["paragraph 2", "paragraph 3"]


@pytest.mark.parametrize("write", [latex, markdown, word])
def test_a_draft_gives_its_prose_its_keys_and_its_places(tmp_path, write):
    path, places = write(tmp_path)
    (draft,) = read(path)
    assert (draft.content, draft.meta) == (
        f"{FIRST}\n\n{SECOND}",
        {"title": TITLE, "references": ["oak", "elm", "ash"]}
        | ({"fbc_hrefs": ["https://example.org"]} if write is markdown else {}),
    )
    assert [(each.place, each.references) for each in draft.passages] == list(
        zip(places, [("oak",), ("elm", "ash")], strict=True)
    )


def test_latex_reads_nothing_outside_its_folder_and_ends_on_a_loop(tmp_path, logged):
    (tmp_path / "secret.tex").write_text("Hidden.")
    (folder := tmp_path / "paper").mkdir()
    (folder / "link.tex").symlink_to(tmp_path / "secret.tex")
    (folder / "a.tex").write_text(rf"Shown. \input{{../secret}} \input{{{tmp_path}/secret}} \input{{link}}")
    assert (read(folder / "a.tex")[0].content, logged.text.count("not in the draft's folder")) == ("Shown.", 3)
    (folder / "a.tex").write_text(r"\input{a}")
    with pytest.raises(FBCError, match="includes itself"):
        read(folder / "a.tex")


@pytest.mark.parametrize("name", ["paper.pdf", "paper.pdf.gz"])
def test_a_pdf_is_read_without_its_bibliography(tmp_path, name):
    write_pdf(
        plain := tmp_path / "paper.pdf", [TITLE, FIRST], [SECOND, "References", "[1] A. Oak. Hidden.", "Trees, 2017."]
    )
    (tmp_path / "paper.pdf.gz").write_bytes(gzip.compress(plain.read_bytes()))
    (paper,) = read(tmp_path / name)
    assert (paper.meta, paper.content) == ({"title": TITLE}, f"{FIRST}\n\n{SECOND}")


def test_a_saved_page_gives_its_article_alone(tmp_path, articles):
    article = articles["ferry-fire"]
    body = "".join(f"<p>{each}</p>" for each in article.content.split("\n\n"))
    (tmp_path / "a.html").write_text(
        f'<html><head><title>{article.meta["title"]}</title><meta property="article:published_time" '
        'content="2025-03-04"><style>p {color: red}</style></head><body><nav><a href="/">Hidden</a></nav>'
        f"<article><h1>{article.meta['title']}</h1>{body}</article><footer>Hidden 1999</footer></body></html>"
    )
    (page,) = read(tmp_path / "a.html")
    assert (page.content, page.meta) == (article.content, {"title": article.meta["title"], "date": "2025-03-04"})


def test_a_workbook_gives_what_its_csv_export_would(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["March export"],
        [],
        ["ID", "Headline", "Body", "Published", "Words"],
        [7, 1984, FIRST, datetime(2025, 3, 4), 3],
    ):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    (tmp_path / "a.csv").write_text(f"id,title,content,date,Words\n7,1984,{FIRST},2025-03-04,3\n")
    (ours,), (theirs,) = read(tmp_path / "a.xlsx"), read(tmp_path / "a.csv")
    assert (ours.id, ours.content, ours.meta) == (theirs.id, theirs.content, theirs.meta)


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    (tmp_path / "a.pdf").touch()
    with pytest.raises(FBCError, match=r"pip install '\.\[files\]'"):
        read(tmp_path / "a.pdf")


@pytest.fixture
def library(command, tmp_path):
    write_pdf(tmp_path / "ash.pdf", ["Ash", "We fold proteins by predicting the distances between their residues."])
    (tmp_path / "library.bib").write_text(
        """@article{oak, title={Spectral sparsification of large graphs}, year=2017,
          abstract={Sampling edges by effective resistance gives a sparse graph with nearly the same spectrum.}}
        @article{elm, title={Speech recognition with recurrent networks}, year=2015}
        @article{ash, title={Ash}, year=2019, file={Full Text:ash.pdf:application/pdf}}
        @article{yew, title={Auctions with budgets}, year=2012, file={gone.pdf}}"""
    )
    (tmp_path / "draft.md").write_text(
        "# Three things\n\nWe make a large graph sparse by sampling its edges, and keep its spectrum [@oak].\n\n"
        "## More\n\nToo short.\n\nWe then predict how proteins fold from the distances between <b>residues</b>.\n"
    )
    arguments = ("--index", tmp_path / "library", "--preset", "citations", "--entities", "rules")
    code, _, messages = command("index", tmp_path / "library.bib", *arguments)
    assert (code, "With a title alone: 2 of 4." in messages, messages.count("gone.pdf does not exist")) == (0, True, 1)
    return ("related", "--index", tmp_path / "library", "--file", tmp_path / "draft.md", "--by", "paragraph")


def test_each_passage_gets_its_place_its_keys_and_what_is_already_cited(command, library, tmp_path):
    def best(*options):
        lines = map(json.loads, command(*library, "--json", *options)[1].splitlines())
        return [(each["place"], each["related"][0]["key"], each["related"][0]["cited"]) for each in lines]

    assert best() == [("line 3", "oak", True), ("line 9", "ash", False)]
    assert "oak" not in {key for _, key, _ in best("--exclude-cited")}
    assert "(2017, oak)  already cited" in command(*library)[1]
    assert command(*library, "--bibtex")[1].count("@article{oak,") == 1
    command(*library, "--html", tmp_path / "draft.html")
    page = (tmp_path / "draft.html").read_text("utf-8")
    assert page.index("keep its spectrum") < page.index("<code>oak</code>") < page.index("Too short.")


@pytest.mark.parametrize(
    ("name", "text", "content"),
    [
        ("a.tex", r"Use \texttt{BERT}, \href{https://example.org/a%20b}{here}~\cite{oak}.", "Use BERT, here."),
        ("a.tex", r"\newcommand{\see}[1]{\citep{#1}}\begin{document}Trees~\see{oak}.", "Trees."),
        ("a.md", "Trees.\n\n| References |\n|---|\n| Oak \\cite{oak} |\n", "Trees.\n\nReferences\n\nOak"),
    ],
)
def test_markup_takes_no_words_or_keys_with_it(tmp_path, name, text, content):
    (tmp_path / name).write_text(text)
    (draft,) = read(tmp_path / name)
    assert (draft.content, draft.meta["references"]) == (content, ["oak"])


def test_remarks_in_a_library_are_told_from_values(tmp_path):
    (tmp_path / "a.bib").write_text(
        "Kept by me@example.org\n@misc{oak,\n% year={1},\n abstract={We keep 5\n% of a@b.}}"
    )
    assert [(each.content, "date" in each.meta) for each in read(tmp_path / "a.bib")] == [
        ("We keep 5 % of a@b.", False)
    ]


@pytest.mark.parametrize(
    ("name", "text", "content"),
    [
        (
            "a.md",
            "It emits <unk> and stops at <EOS>, in a <b>List<String></b>.",
            "It emits <unk> and stops at <EOS>, in a List<String>.",
        ),
        ("a.md", "At $10^{-3}$, of {-1, 0, 1}, $x^*$ and $y^*$ cost $5 or $6.", None),
        ("a.md", "The mayor @skarne2024 said it [via @coastguard on X] was safe.", None),
        ("a.md", "The ferry<br>burned.", "The ferry\nburned."),
        ("a.txt", "Check all.\n\nReferences\n\nAlways call them.\n\nInterviews\n\nAsk in 2019.", None),
        ("a.txt", "Trees.\n\nReferences\n\nOak, A. (2017). Trees.\n\nAppendix\n\nMore.", "Trees.\n\nAppendix\n\nMore."),
        (
            "a.tex",
            "We sum:\n\\begin{equation}\\label{a}\n \\frac{1}{1-x}\n\\end{equation}\nwith $2^{n-1}$.",
            r"We sum: $\frac{1}{1-x}$ with $2^{n-1}$.",
        ),
        ("a.tex", r"\thispagestyle{plain}Set in \LaTeX{} by {\L}ukasz G\"odel.", "Set in LaTeX by Łukasz Gödel."),
        ("a.tex", r"\def\be{\begin{equation}}\def\ee{\end{equation}}So \be x \ee holds.", "So $x$ holds."),
        ("a.tex", r"\newcommand{\tool}[2][the]{#1 \emph{#2}}Use \tool{saw}, \tool[a]{file}.", "Use the saw, a file."),
        ("a.tex", r"\newif\ifdraft A\ifdraft{} \iffalse x\fi note\else{} paper\fi.", "A paper."),
        ("a.tex", r"\let\old\texttt\def\texttt#1{\old{#1}}Run \texttt{make} or \verb|a%b|.", "Run make or a%b."),
    ],
)
def test_a_draft_is_read_as_its_author_sees_it(tmp_path, name, text, content):
    (tmp_path / name).write_text(text, "utf-8")
    (draft,) = read(tmp_path / name)
    assert (draft.content, draft.meta) == (content or text, {})
    assert prose(draft.content) == " ".join(draft.content.split())


def test_the_run_says_that_it_left_a_bibliography_out(command, archive, tmp_path):
    (tmp_path / "a.txt").write_text("Trees grow.\n\nReferences\n\nOak, A. (2017). Trees.")
    assert (
        "bibliography at line 3 is left out" in command("related", "--index", archive, "--file", tmp_path / "a.txt")[2]
    )


def test_an_imported_file_includes_from_its_own_folder(tmp_path):
    (tmp_path / "method" / "model").mkdir(parents=True)
    (tmp_path / "a.tex").write_text(r"\subimport{method/}{overview}")
    (tmp_path / "method" / "overview.tex").write_text(r"\input{sensors} \subimport{model/}{network}")
    (tmp_path / "method" / "sensors.tex").write_text("Hygrometers stood.")
    (tmp_path / "method" / "model" / "network.tex").write_text("It is recurrent.")
    assert read(tmp_path / "a.tex")[0].content == "Hygrometers stood. It is recurrent."


MACROS = r"\cite \def \a \let \section \iffalse \else \fi \verb \begin{equation} \end{document} \input \newcommand #1"


@given(st.lists(st.sampled_from([*"{}[]$%\\ a\n", "\n\n", *MACROS.split()])))
def test_any_latex_is_read_or_refused(tmp_path_factory, pieces):
    (file := tmp_path_factory.getbasetemp() / "any.tex").write_text("".join(pieces))
    with suppress(FBCError):
        assert "\ufdd0" not in read(file)[0].content


def test_a_library_keeps_logos_links_and_formulas(tmp_path):
    (tmp_path / "a.bib").write_text(
        r"@misc{a, title={On \LaTeX{}}, abstract={See \href{https://example.org}{our \emph{code}}, $\frac{1}{1-x}$.}}"
    )
    (paper,) = read(tmp_path / "a.bib")
    assert (paper.meta["title"], paper.content) == ("On LaTeX", r"See our code, $\frac{1}{1-x}$.")


def test_a_pasted_fragment_is_latex_and_a_first_line_keeps_its_gap():
    fragment = pasted("Oaks are \\emph{old}~\\cite{oak}.\n% Elms \\cite{elm}.\n", "The draft", "detect")
    assert (fragment.content, fragment.meta["references"]) == ("Oaks are old.", ["oak"])
    for format_ in ("text", "markdown"):
        first = pasted("Oaks grow old [CITE]\n\nElms do not.", "The draft", format_).passages[0]
        assert (first.text, [mark.keys for mark in first.marks]) == ("Oaks grow old", [()])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "---\ntitle: Graphs\n---\n\nFrom $\\textbf{x}$ [@oak].\n\nSpeed rose by 50% when we pruned [@?]."),
        ("a.md", "From $\\textbf{x}$ and \\emph{y} [@oak], speed rose by 50% when we pruned."),
        ("a.md", "# Setting up\n\n```\n\\documentclass{article}\n\\section{One}\n```\n\nIt **works**."),
        ("a.tex", "Graphs \\citep{oak}. % TODO ask about auctions\n% Old text.\nThe ``ends'' \\Citet{elm} \\cite{}."),
        ("a.tex", "Graphs are large \\citet*{oak}, at 5\\% of $n$."),
        ("a.tex", "\\documentclass{article}\n\\begin{document}\nIn [@x], 5% goes.\n\\end{document}"),
        ("a.txt", "Speed rose by 50% when we pruned \\cite{oak}, and by 5 % more \\Citet*{elm}."),
        ("a.txt", "The council met.\n\n    It voted for a rise of 5%, in C:\\Users\\me."),
        ("a.txt", "<p>The council **met**.</p>\n<!-- wp:paragraph --><p>It voted.</p>"),
    ],
)
def test_pasted_text_is_read_as_its_file_is(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (file,), draft = read(tmp_path / name), pasted(text, "The draft", "detect")
    of_text_file = "html" if text.startswith("<p>") else "text"
    assert detect_format(text) == {"a.md": "markdown", "a.tex": "latex", "a.txt": of_text_file}[name]
    assert (draft.content, draft.meta) == (file.content, file.meta)


def test_a_format_that_is_named_wins():
    assert pasted("Half % is gone", "The draft", "detect").content == "Half % is gone"
    assert pasted("Half % is gone", "The draft", "latex").content == "Half"


def test_markdowns_own_references_need_no_library(tmp_path):
    (tmp_path / "a.md").write_text("---\nreferences:\n- type: book\n  id: oak\nid: elm\n---\nTrees [@oak; @elm].")
    assert read(tmp_path / "a.md")[0].passages[0].needed_keys == ("elm",)


def test_a_bib_is_read_as_bibtex_reads_it_with_few_warnings(command, tmp_path):
    lost = "".join(f"@book{{lost{at}, title={{Ice}}, file={{{at}.pdf}}}}\n" for at in range(20))
    (file := tmp_path / "a.bib").write_text(
        f"""@article{{twice, title={{Basal sliding}}}}
        @article{{twice, title={{Calving laws}}}}
        @article{{letter, author={{Vale, A.}}, journal={{Phys. Rev.}}, volume=3, year=1970}}
        @misc{{told, author={{Vale, A.}}}}
        {lost}"""
    )
    messages = command("index", file, "--index", tmp_path / "library")[2]
    titles = {id_: row["title"] for id_, row in stored(command, tmp_path / "library").items() if "lost" not in id_}
    assert titles == {"twice": "Basal sliding", "letter": "Phys. Rev.", "told": "told"}
    assert "line 2 repeats the key 'twice'" in messages
    assert (messages.count("without its PDF"), "15 more" in messages, "-field" in messages) == (5, True, False)
