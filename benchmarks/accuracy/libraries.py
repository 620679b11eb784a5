"""Citations: for paragraphs and sentences in real libraries, checking a draft's own, and pairs of papers."""

import json
import random
import re
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from haystack import Document
from sklearn.metrics import accuracy_score, f1_score, roc_curve

from benchmarks import peers, product
from benchmarks.collection import Collection, Draft, Fields, Run, read_drafts, read_lines
from benchmarks.running import Row, Table, cached, mean_row
from haystack_fbc import FaissStore, FBCRanker, KeySentenceExtractor, RelatedRetriever

_SENTENCES, _CHECKED_PARAGRAPHS = 150, 60
_SWAPPED_SHARE = 0.1
_TRUE, _RANDOM, _OWN = "True citations", "Swapped for a random paper", "Swapped for another that the draft cites"


@dataclass
class Library:
    collection: Collection
    drafts: list[Draft]
    work: Path

    @cached_property
    def index(self) -> Path:
        return product.index(self.collection.documents, self.work / self.collection.name, "citations")

    @property
    def paragraphs(self) -> dict[str, str]:
        return {id_: text for draft in self.drafts for id_, text in draft.texts.items()}

    def file(self, ending: str) -> Path:
        return self.work / f"{self.collection.name}-{self.collection.split}.{ending}"

    def by_paragraph(self, *flags: str, index: Path | None = None) -> np.ndarray:
        """Return each paragraph's nDCG@10. One that gets no answer has an empty list."""
        queries = [draft.as_query() for draft in self.drafts]
        rows = product.related_lines(index or self.index, queries, "--by", "paragraph", *flags)
        answers = {(row["query"], _letters(row["text"])[:60]): [hit["id"] for hit in row["related"]] for row in rows}
        run = {
            id_: answers.get((draft.head["id"], _letters(text)[:60]), [])
            for draft in self.drafts
            for id_, text in draft.texts.items()
        }
        return self.collection.ndcg(run)

    def peer(self, passages: dict[str, str], encoder: str = peers.GRANITE) -> Run:
        return peers.for_passages(self.collection, passages, encoder, self.work)


def citations(options: Namespace) -> Table:
    """Return nDCG@10 by paragraph, by sentence, and with a user's own vectors, each beside its peer."""
    return _for_each_library(_citations, options)


def networks(options: Namespace) -> Table:
    """Return what each network adds to nDCG@10 by paragraph."""
    return _for_each_library(_networks, options)


def check(options: Namespace) -> Table:
    """Swap some of each draft's citations, and return how many of each kind ``check`` flags."""
    return _for_each_library(_check, options)


def passages(options: Namespace) -> Table:
    """Return nDCG@10 by paragraph, in a large library of a field that training saw."""
    library = Library(*read_drafts(options.data / "passages-acl", options.split), options.work)
    text_only = product.index_without("references", library.collection.documents, library.index, "citations")
    figures = {"nDCG@10": library.by_paragraph(), "Without references": library.by_paragraph(index=text_only)}
    return {library.collection.name: figures}


def pair_cosines(options: Namespace) -> Table:
    """Return the accuracy and F1 of a threshold on a cosine. The threshold is the most accurate one on dev."""
    documents, pairs = (read_lines(options.data / "pairs-aan" / f"{name}.jsonl.gz") for name in ("documents", "pairs"))
    texts = [document["content"] for document in documents]
    row_of = {document["id"]: row for row, document in enumerate(documents)}
    left, right = ([row_of[pair[side]] for pair in pairs] for side in ("id_a", "id_b"))
    labels, splits = (np.array([pair[key] for pair in pairs]) for key in ("label", "split"))
    matrix, vectors = peers.tfidf().fit_transform(texts), peers.embed(texts, peers.MINILM, options.work)
    systems = {
        "TF-IDF": np.ravel(matrix[left].multiply(matrix[right]).sum(1)),
        "MiniLM": (vectors[left] * vectors[right]).sum(1),
    }
    rows, is_dev, is_scored = {}, splits == "dev", splits == options.split
    for system, cosines in systems.items():
        false_rates, true_rates, thresholds = roc_curve(labels[is_dev], cosines[is_dev])
        correct = true_rates * labels[is_dev].sum() + (1 - false_rates) * (1 - labels[is_dev]).sum()
        predicted = cosines[is_scored] >= thresholds[correct.argmax()]
        rows[system] = {
            "Accuracy": 100 * accuracy_score(labels[is_scored], predicted),
            "F1": 100 * f1_score(labels[is_scored], predicted),
        }
    return rows


def _for_each_library(measure: Callable[[Library], Row], options: Namespace) -> Table:
    """Measure each library that has drafts in the split. The test libraries are of fields that training never saw."""
    names = options.sets or [*sorted(folder.name for folder in options.data.glob("library-*")), "passages-biomedicine"]
    libraries = (Library(*read_drafts(options.data / name, options.split), options.work) for name in names)
    rows = {library.collection.name: measure(library) for library in libraries if library.drafts}
    return rows | {"Mean": mean_row(rows)}


def _citations(library: Library) -> Row:
    ndcg, paragraphs = library.collection.ndcg, library.paragraphs
    return {
        "By paragraph": library.by_paragraph(),
        "The peer by paragraph": ndcg(library.peer(paragraphs)),
        **_by_sentence(library),
        "With the user's vectors": ndcg(cached(library.file("own-vectors"), partial(_with_users_vectors, library))),
        "The peer with that encoder": ndcg(library.peer(paragraphs, peers.MINILM)),
    }


def _networks(library: Library) -> Row:
    signals_only = product.without_networks("citations", library.work / "citations-signals")
    signals, light = library.by_paragraph("--model", str(signals_only)), library.by_paragraph("--fast")
    fbc = library.by_paragraph()
    return {"The signals": signals, "The light matcher adds": light - signals, "FBC adds": fbc - light}


def _by_sentence(library: Library) -> Row:
    citing = [
        (f"{id_} {sentence['end']}", row["content"][sentence["start"] : sentence["end"]], set(sentence["cites"]))
        for draft in library.drafts
        for id_, row in draft.passages.items()
        for sentence in row.get("sentences", ())
        if sentence["cites"]
    ]
    if not citing:
        return {}
    sample = random.Random(0).sample(citing, min(_SENTENCES, len(citing)))
    labelled = replace(library.collection, related={name: cited for name, _, cited in sample})
    return {
        "By sentence": labelled.ndcg(_for_gaps(library, set(labelled.related))),
        "The peer by sentence": labelled.ndcg(library.peer({name: text for name, text, _ in sample})),
    }


def _for_gaps(library: Library, wanted: set[str]) -> Run:
    """Mark a gap at the end of each wanted sentence, and ask with ``--by gap``. One with no answer scores nothing."""
    queries, names = [], {}
    for draft in library.drafts:
        paragraphs = [draft.head["content"]]
        for id_, row in draft.passages.items():
            text = row["content"]
            for end in sorted((sentence["end"] for sentence in row["sentences"]), reverse=True):
                if (name := f"{id_} {end}") in wanted:
                    before = text[:end].rstrip(".!? ")
                    names[draft.head["id"], _letters(before)[-15:]] = name
                    text = f"{before} [CITE]{text[len(before) :]}"
            paragraphs.append(" ".join(text.split()))
        if "[CITE]" in (content := "\n\n".join(paragraphs).strip()):
            queries.append(draft.head | {"content": content})
    run = {name: [] for name in wanted}
    for row in product.related_lines(library.index, queries, "--by", "gap"):
        if name := names.get((row["query"], _letters(row["text"][: row["gap"]])[-15:])):
            run[name] = [hit["id"] for hit in row["related"]]
    return run


def _with_users_vectors(library: Library) -> Run:
    """Give the components MiniLM's vectors. Each paragraph is asked alone, with nothing of its draft."""
    embed = partial(peers.embed, encoder=peers.MINILM, work=library.work, tokens=peers.PASSAGE_TOKENS)
    rows = zip(library.collection.documents, embed(library.collection.texts).tolist(), strict=True)
    papers = [Document.from_dict(row | {"embedding": vector}) for row, vector in rows]
    paragraphs, run = library.paragraphs, {}
    with closing(FaissStore(library.file("minilm"))) as store:
        store.delete_all_documents()
        store.write_documents(KeySentenceExtractor(entities="rules").run(papers)["documents"])
        retriever, ranker = RelatedRetriever(store, model="citations", top_k=100), FBCRanker("citations")
        for (id_, text), vector in zip(paragraphs.items(), embed(list(paragraphs.values())).tolist(), strict=True):
            query = Document(content=text, embedding=vector)
            run[id_] = [paper.id for paper in ranker.run(query, retriever.run(query)["documents"])["documents"]]
    return run


def _check(library: Library) -> Row:
    flags = cached(library.file("check"), partial(_flags, library))
    return {f"{kind}: flagged, %": 100.0 * np.array(flags.get(kind, [])) for kind in (_TRUE, _RANDOM, _OWN)}


def _flags(library: Library) -> dict[str, list[bool]]:
    """Return whether each citation in a sample of the paragraphs was flagged, by its kind."""
    sample = set(random.Random(0).sample(list(library.paragraphs), min(_CHECKED_PARAGRAPHS, len(library.paragraphs))))
    related, draw, flags = library.collection.related, random.Random(0), defaultdict(list)
    for draft in library.drafts:
        if not (rows := {id_: row for id_, row in draft.passages.items() if id_ in sample}):
            continue
        in_draft = set().union(*(related[id_] for id_ in rows))
        kinds, paragraphs = [], []
        for id_, row in rows.items():
            swaps = _swapped(related[id_], in_draft, library.collection.ids, draw)
            paragraphs.append(_citing(row, {true: key for true, (key, _) in swaps.items()}))
            kinds.append(dict(swaps.values()))
        head = [f"# {_as_prose(draft.head['title'])}", _as_prose(draft.head["content"])]
        (file := library.file("md")).write_text("\n\n".join([*head, *paragraphs]), "utf-8")
        printed = product.run("check", file, "--index", library.index, "--json")
        findings = [finding for finding in map(json.loads, printed.splitlines()) if finding["kind"] == "poor-fit"]
        for paragraph, kind_of in zip(paragraphs, kinds, strict=True):
            prose = _letters(re.sub(r"\[@[^]]*]", "", paragraph))
            flagged = {finding["key"] for finding in findings if _letters(finding["text"])[:30] in prose}
            for key, kind in kind_of.items():
                flags[kind].append(key in flagged)
    return flags


def _swapped(true: set[str], in_draft: set[str], library: list[str], draw: random.Random) -> dict[str, tuple[str, str]]:
    """Return the key that stands in each true one's place, with its kind."""
    keys = {}
    for key in sorted(true):
        chance = draw.random()
        if chance < _SWAPPED_SHARE:
            keys[key] = draw.choice([other for other in draw.sample(library, 20) if other not in true]), _RANDOM
        elif chance < 2 * _SWAPPED_SHARE and in_draft - true:
            keys[key] = draw.choice(sorted(in_draft - true)), _OWN
        else:
            keys[key] = key, _TRUE
    return keys


def _citing(row: Fields, keys: dict[str, str]) -> str:
    """Put each citation at the end of its sentence or, where the labels name none, of its paragraph."""
    text, pieces, done = row["content"], [], 0
    for sentence in row.get("sentences") or [{"end": len(text), "cites": list(keys)}]:
        if cited := "; ".join(f"@{keys[true]}" for true in sentence["cites"] if true in keys):
            pieces.append(f"{_as_prose(text[done : sentence['end']]).rstrip('. ')} [{cited}].")
            done = sentence["end"]
    return " ".join([*pieces, _as_prose(text[done:])]).strip()


def _as_prose(text: str) -> str:
    """Remove what Markdown would take for markup, and the NULs that scanning left."""
    return " ".join(re.sub(r"[][@<>`$#*|\\\0]", " ", text).split())


def _letters(text: str) -> str:
    """Keep only the letters, by which a printed passage is matched with its label."""
    return re.sub("[^a-z]", "", text.lower())
