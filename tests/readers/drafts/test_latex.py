"""LaTeX is read as its author's tools read it: in its project, through its macros, and with nothing dropped."""

import pytest

from haystack_fbc.jobs.passages import sentences_of
from haystack_fbc.readers.documents import Source, read_documents

ROOT = r"""\documentclass{book}
\usepackage{amsmath,thesis}
\input{setup}
\title{The Thesis}
\begin{document}
Front matter~\cite{front}.
\input{parts/all}
\begin{thebibliography}{9}\bibitem{own} A note.\end{thebibliography}
\end{document}
"""
CHAPTER = "\\Quill\\ runs on a \\chip{} in \\place~\\cite{own}.\n\n\\input{parts/one/more}\n"
READ = "QuillCL runs on a GPU in Orlen.\n\nThreads are hard."


def read(path, text=None):
    if text is not None:
        path.write_text(text, "utf-8")
    (draft,) = read_documents(Source(path, path.name))
    return draft


def needed(draft):
    return [key for passage in draft.passages for key in passage.needed_keys]


@pytest.fixture
def thesis(tmp_path):
    files = {
        "a-poster.tex": r"\documentclass{article}\def\Quill{Wrong}\begin{document}\input{gone}\end{document}",
        "main.tex": ROOT,
        "setup.tex": r"\newcommand{\Quill}{QuillCL\xspace}",
        "thesis.sty": r"\newcommand{\chip}{GPU}\def\emph#1{Wrong}\def\th@sis{\iffalse}",
        "parts/all.tex": "\\include{parts/zero}\n\\include{parts/one}\nAfter.",
        "parts/zero.tex": r"\def\place{Orlen}Before. \input{gone}",
        "parts/one/more.tex": r"Threads are \emph{hard}.",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    "frame",
    [
        "BODY",
        "% !TeX root = ../main.tex\nBODY",
        "%!TEX root=../main\nBODY",
        'BODY%%% Local Variables:\n%%% TeX-master: "../main"\n%%% End:\n',
        "\\documentclass[../main.tex]{subfiles}\n\\begin{document}\nBODY\\end{document}",
    ],
)
def test_a_chapter_is_read_as_a_part_of_its_root(thesis, logged, frame):
    chapter = read(thesis / "parts" / "one.tex", frame.replace("BODY", CHAPTER))
    assert chapter.content == READ
    assert chapter.meta == {"references": ["own"]}
    assert needed(chapter) == []
    assert chapter.passages[-1].place == "parts/one/more.tex, line 1"
    assert logged.text == ""


def test_a_chapter_that_its_root_does_not_include_has_its_macros_too(thesis):
    assert read(thesis / "parts" / "new.tex", f"% !TeX root = ../main.tex\n{CHAPTER}").content == READ


def test_a_file_of_no_project_keeps_its_unknown_macros(thesis):
    assert read(thesis / "parts" / "new.tex", r"\Quill\ runs.").content == r"\Quill runs."


def test_a_root_elsewhere_opens_no_folder(thesis, logged):
    (thesis / "other").mkdir()
    text = "% !TeX root = ../parts/all.tex\nShown. \\input{one/more}"
    assert read(thesis / "other" / "a.tex", text).content == "Shown."
    assert "names the root ../parts/all.tex" in logged.text


@pytest.mark.parametrize(
    ("text", "content"),
    [
        (r"The \gls{gpu} ran at \SI{37}{\degreeCelsius}, as \Quill{} does on \benchmark.", None),
        (r"See Figure \ref{fig:a} and \ac*{cpu}, with \unit[5]{km}.", None),
        (r"\revised@{We \emph{do}~\cite{a}.}", r"\revised@{We do.}"),
        (
            r"\noindent{\small We} \centering use\newline CO\textsubscript{2}.\vskip 1em \vspace{2mm}\label{a}",
            "We use CO₂.",
        ),
        (
            r"See \url{https://example.org/a%20b~c} and \hyperref[a]{the method}.",
            "See https://example.org/a%20b~c and the method.",
        ),
        (r"\NewDocumentCommand{\tool}{O{the} m}{#1 #2}Use \tool{saw}.", "Use the saw."),
        (r"It is \enquote{old}, \textcolor{red}{very} old.", "It is “old”, very old."),
        ("$a$$b$ at 5\\textmu m, in Stra\\ss e, by\n% no one\nus.", "$a$$b$ at 5µm, in Straße, by us."),
    ],
)
def test_what_is_not_converted_stays_as_its_source(tmp_path, text, content):
    assert read(tmp_path / "a.tex", text).content == (content or text)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (r"\AtEveryCitekey{\clearfield{url}}\AtNextCite{note}\setcitestyle{square}\citestyle{acm}So.", []),
        (r"\newcites{web}{Websites}\defcitealias{b}{Paper I}So \citeweb{a}. \nociteweb{c}", ["a", "c"]),
        (r"\DeclareCiteCommand{\mine}{}{\usebibmacro{cite}}{}{}\newenvironment{x}{\cite{#1}}{}So.", []),
        (r"\newcommand{\citeme}[1]{[CITE]}\def\key{a}So \citeme{later}, and \cite{\key}.", ["a"]),
        (r"\textcquote[3]{a}{So} \blockcquote[see][4]{b}[.]{it} \foreigntextcquote{german}{c}{ist}", ["a", "b", "c"]),
        (r"\begin{displaycquote}[3]{a}So.\end{displaycquote} \textquote[\cite{b}]{It is}.", ["a", "b"]),
        (
            "So \\cite{a,b,c}.\\begin{thebibliography}{9}\\bibitem[{Vale et~al.(2019)}]{a} A.\n"
            "% \\bibitem{b} B.\n\\end{thebibliography}",
            ["b", "c"],
        ),
        ("\\begin{filecontents*}{a.bib}\n@misc{a, title={A}}\n\\end{filecontents*}So \\cite{a,b}.", ["b"]),
    ],
)
def test_the_library_needs_the_keys_that_latex_would_look_up(tmp_path, text, keys):
    assert sorted(needed(read(tmp_path / "a.tex", text))) == keys


def test_a_quotation_keeps_its_words(tmp_path):
    assert read(tmp_path / "a.tex", r"It \textcquote[3]{a}{traps silt}.").content == "It “traps silt”."


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tex", "\\def\\W{The weirs}One.\n\\W\\ trap % not \\cite{elm}\nsilt~\\citep[p.~3]{ash,\n  elm}. Fish pass."),
        ("a.tex", "Weirs.\n\n\\begin{tabular}{l}\n a \\cite{ash} \\\\\n\n b \\cite{elm}\n\\end{tabular} Fish pass."),
        ("a.tex", "Weirs\\footnote{See\n\\cite{ash}.} trap. \\nocite{oak,\n elm}\nFish pass."),
        (
            "a.md",
            "---\ntitle: Weirs\nabstract: So [@ash].\n---\n\n> **Weirs** <!-- elm -->\n> trap [see @elm]. Fish pass.",
        ),
        ("a.md", "Weirs trap silt [@ash].\r\nAs @elm says.\r\nFish pass."),
        ("a.txt", "Weirs\n\nThey trap\n  silt [@ash; @elm]. Fish pass."),
    ],
)
def test_each_key_and_sentence_knows_its_line_and_column(tmp_path, name, text):
    sentences = [sentence for passage in read(tmp_path / name, text).passages for sentence in sentences_of(passage)]
    positions = {key: position for sentence in sentences for key, position in sentence.positions.items()}
    for key, word in (("ash", "ash"), ("elm", "elm"), ("", "Fish")):
        before = text[: text.rindex(word)].split("\n")
        assert positions[key][:2] == (len(before), len(before[-1]) + 1), word
