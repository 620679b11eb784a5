"""Pandoc is the judge of which keys a draft cites."""

import json
import random
import re
import shutil
import subprocess
import zipfile
from itertools import count

import pytest

from haystack_fbc.readers.documents import Source, read_documents

pytestmark = pytest.mark.skipif(not shutil.which("pandoc"), reason="Pandoc is not on the path")

# In each form, K stands for a new key, and C for a new citation.
ONE_GROUP = (
    "cite Cite citep citep* citeal citealp citealp* citet citet* citealt citeauthor citeyear citeyearpar autocite "
    "autocite* Autocite smartcite footcite footcitetext parencite parencite* Parencite supercite textcite Textcite"
)
SEVERAL = "cites Cites autocites footcites footcitetexts parencites Parencites supercites textcites Textcites"
LATEX_CITATIONS = (
    *(f"\\{name}{rest}" for name in ONE_GROUP.split() for rest in ("{K}", "[p.~3]{K,K}", "[see][ch. 2]{K, K}")),
    *(f"\\{name}{rest}" for name in SEVERAL.split() for rest in ("{K}{K}", "(see)(too)[p. 1]{K}[a][b]{K,K}")),
    r"\citetext{priv. comm.; see \citealp{K}; \citealp{K}}",
    "\\cite{K,% not old\n K}",
    r"\mycite{K}",
    r"\nocite{K}",
)
LATEX_PLACES = (
    "Weirs trap silt C. They also warm the river~C.",
    r"Weirs trap silt.\footnote{But see C.}",
    r"Weirs \emph{trap silt C} and \textbf{sand C}.",
    r"\section{After C}",
    r"\begin{figure}\includegraphics{a.png}\caption{Depth, from C.}\end{figure}",
    r"\begin{table}\caption{Sites C}\begin{tabular}{ll} Orlen & C \\ C & 2 \\ \end{tabular}\end{table}",
    r"\begin{longtable}{l}\caption{Sites C}\\ Orlen C \\ \end{longtable}",
    r"\begin{itemize}\item One C \item Two\end{itemize}",
    r"\begin{description}\item[{C}] One\end{description}",
    r"\begin{theorem}[{C}] Silt sinks.\end{theorem}",
    r"\begin{quote}Silt sinks C.\end{quote}",
    r"Weirs trap 5\% of silt C. % but \cite{K}",
    r"Write \verb|\cite{K}| for it.",
    "\\begin{verbatim}\n\\cite{K}\n\\end{verbatim}",
    r"\iffalse \cite{K} \fi",
)
LATEX = r"""\documentclass{article}
\newtheorem{theorem}{Theorem}
\newcommand{\mycite}[1]{\citep{#1}}
\title{Weirs\thanks{After \cite{thanked}.}}
\begin{document}
\maketitle
\begin{abstract}Weirs trap silt \cite{abstracted}.\end{abstract}

BODY
\end{document}
"""
MARKDOWN_CITATIONS = (
    *("[@K]", "[-@K]", "[@K; @K]", "[see @K, pp. 3-5; also -@K, *passim*]", "@K", "@K [p. 3]", "[as argued by @K]"),
    *("[@{K}]", "[@K;\n@K]"),
)
MARKDOWN_PLACES = (
    "Weirs trap silt C. They *also warm C* the river.",
    "Weirs trap silt.^[But see C.]",
    "Weirs trap silt.[^N]\n\n[^N]: [@K]\n\n    A second paragraph has @K in it.",
    "## After [@K]",
    "![Depth, from C.](a.png){#fig-depth}",
    "| Site | Source |\n|---|---|\n| Orlen | [@K] |\n\n: Sites C",
    "- One C\n- Two",
    "Silt\n\n:   It sinks [@K].\n\n    It stays @K there.",
    "> Silt sinks C.",
    "::: {.callout-note}\nSilt sinks C.\n:::",
    "Write `[@K]` or \\@K, or mail ada@K.org, where $a @K b$.",
    "```\n[@K]\n```",
    "<!-- [@K] -->",
    "(@exN) Silt sinks.\n\nAs (@exN) shows C.",
)
MARKDOWN = "---\nrun: !r sum(1)\nabstract: Silt [@abstracted].\nnocite: |\n  @listed, @{also}\n---\n\nBODY\n"
FIELD = (
    '<w:r><w:fldChar w:fldCharType="begin"/></w:r>{code}<w:r><w:fldChar w:fldCharType="separate"/></w:r>'
    '<w:r><w:t>(Vale 2019)</w:t></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'
)


def generated(seed, places, citations, frame):
    draw, numbers = random.Random(seed), count()
    parts = [
        place.replace("N]", f"{at}]").replace("exN", f"ex{at}") for at, place in enumerate(draw.choices(places, k=25))
    ]
    body = re.sub(r"\bC\b", lambda _: draw.choice(citations), "\n\n".join(parts))
    keys = ("vale{}", "Vale:{}a", "van-Orm_{}", "10.1/x.{}")
    return frame.replace("BODY", re.sub(r"\bK\b", lambda _: draw.choice(keys).format(next(numbers)), body))


def ours(path):
    (draft,) = read_documents(Source(path, path.name))
    return {key for passage in draft.passages for key in passage.needed_keys}


def pandocs(path, kind):
    tree = subprocess.run(["pandoc", "--from", kind, "--to", "json", path], capture_output=True, check=True).stdout
    return {json.loads(key) for key in re.findall(rb'"citationId":("[^"]*")', tree)}


@pytest.mark.parametrize("seed", range(12))
def test_latex(tmp_path, seed):
    (path := tmp_path / "a.tex").write_text(generated(seed, LATEX_PLACES, LATEX_CITATIONS, LATEX))
    assert ours(path) == pandocs(path, "latex") > {"abstracted"}


def test_every_command_of_natbib_and_biblatex(tmp_path):
    body = "\n\n".join(f"Silt sinks {each}." for each in LATEX_CITATIONS)
    (path := tmp_path / "a.tex").write_text(generated(0, [body], [], LATEX))
    assert ours(path) == pandocs(path, "latex")


def test_forms_that_pandoc_does_not_know(tmp_path):
    body = r"$x \text{ by \cite{h}}$ "
    body += (
        r"\citeA{a} \cite<see>[p.~2]{b,c} \citeNP<cf.>{d} \volcite[see]{3}[45]{e} \cites{f} [p. 2]{g} \citereset so."
    )
    (path := tmp_path / "a.tex").write_text(body)
    assert ours(path) == set("abcdefgh")


@pytest.mark.parametrize("seed", range(12))
def test_markdown(tmp_path, seed):
    (path := tmp_path / "a.md").write_text(generated(seed, MARKDOWN_PLACES, MARKDOWN_CITATIONS, MARKDOWN))
    assert ours(path) == pandocs(path, "markdown") > {"abstracted"}


def test_quarto_resolves_its_cross_references_before_pandoc_cites(tmp_path):
    crossing = ("[@fig-depth]", "[-@tbl-sites; @K]", "@Sec-methods", "[@eq:load]")
    (path := tmp_path / "a.qmd").write_text(generated(0, MARKDOWN_PLACES[:1], MARKDOWN_CITATIONS + crossing, MARKDOWN))
    assert pandocs(path, "markdown") - ours(path) == {"fig-depth", "tbl-sites", "Sec-methods", "eq:load"}
    assert ours(path) < pandocs(path, "markdown")


@pytest.mark.parametrize("seed", range(3))
def test_word_with_zoteros_fields(tmp_path, seed):
    draw, numbers = random.Random(seed), count()
    places = [each for each in MARKDOWN_PLACES if " C" in each and "!" not in each and "(@" not in each]
    text = generated(seed, [*places, "## After C"], ["**ZOTERO**"], "BODY").replace("@", "")
    subprocess.run(["pandoc", "--output", tmp_path / "plain.docx"], input=text.encode(), check=True)

    def field(_):
        keys = [f"vale{next(numbers)}" for _ in range(draw.randint(1, 2))]
        items = [{"id": key, "itemData": {"id": key, "type": "book", "citation-key": key}} for key in keys]
        code = f" ADDIN ZOTERO_ITEM CSL_CITATION {json.dumps({'citationID': 'a', 'citationItems': items})}"
        # Word cuts a long code into runs wherever it likes.
        pieces = code[: (cut := draw.randrange(40, len(code)))], code[cut:]
        runs = "".join(f'<w:r><w:instrText xml:space="preserve">{each}</w:instrText></w:r>' for each in pieces)
        return FIELD.format(code=runs)

    with zipfile.ZipFile(tmp_path / "plain.docx") as plain, zipfile.ZipFile(path := tmp_path / "a.docx", "w") as cited:
        for name in plain.namelist():
            cited.writestr(name, re.sub("<w:r>(?:(?!<w:r>).)*?ZOTERO</w:t></w:r>", field, plain.read(name).decode()))
    assert ours(path) == pandocs(path, "docx+citations") > {"vale0"}
