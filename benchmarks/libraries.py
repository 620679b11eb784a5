"""Print how well citations are found in real libraries of fields that training never saw. Run it again to go on."""

import json
import random
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from benchmarks import checking, peers, product
from benchmarks.collection import DEPTH, Collection, Run, with_interval
from benchmarks.drafts import Draft, by_paragraph, letters, read_drafts
from benchmarks.running import arguments, kept, print_rows
from haystack_fbc.support.caching import fingerprint

Figures = dict[str, np.ndarray]

_GRANITE = "ibm-granite/granite-embedding-small-english-r2"
_PEERS_TOKENS, _PEERS_WEIGHT = 192, 2
_SENTENCES, _CHECKED_PARAGRAPHS = 150, 60
_LAST_LETTERS = 15


@dataclass
class Library:
    collection: Collection
    drafts: list[Draft]
    options: Namespace

    @cached_property
    def index(self) -> Path:
        return product.index(self.collection.documents, self.options.work / self.collection.name, "citations")

    @property
    def paragraphs(self) -> dict[str, str]:
        return {id_: text for draft in self.drafts for id_, text in draft.texts.items()}

    def file(self, ending: str) -> Path:
        return self.options.work / f"{self.collection.name}-{self.collection.split}.{ending}"

    def vectors(self, texts: Sequence[str], encoder: str) -> np.ndarray:
        if not (file := self.options.work / f"vectors-{fingerprint(encoder, list(texts))}.npy").exists():
            from sentence_transformers import SentenceTransformer

            model = SentenceTransformer(encoder, model_kwargs={"dtype": "float32"})
            model.max_seq_length = _PEERS_TOKENS
            np.save(file, model.encode(list(texts), batch_size=8, normalize_embeddings=True))
        return np.load(file)

    def peer(self, queries: dict[str, str], encoder: str = _GRANITE) -> Run:
        """Add the cosines of TF-IDF and of the encoder, each standardised over the library."""
        from sklearn.feature_extraction.text import TfidfVectorizer

        texts, asked = self.collection.texts, list(queries.values())
        tfidf = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit(texts)
        words = (tfidf.transform(asked) @ tfidf.transform(texts).T).toarray()
        meaning = self.vectors(asked, encoder) @ self.vectors(texts, encoder).T
        scores = sum(
            weight * each / each.std(1)[:, None].clip(1e-9) for weight, each in ((1, words), (_PEERS_WEIGHT, meaning))
        )
        ids = np.array([each["id"] for each in self.collection.documents])
        return dict(zip(queries, ids[np.argsort(-scores, kind="stable")[:, :DEPTH]].tolist(), strict=True))


def main() -> None:
    parts = {"paragraphs": _paragraphs, "sentences": _sentences, "vectors": _users_vectors, "check": _check}
    parts["networks"] = _networks
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--encoder", default=peers.EMBEDDER, help="It makes the user's own vectors.")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    libraries = read_libraries(options)
    for part in options.parts:
        figures = {each.collection.name: found for each in libraries if (found := parts[part](each))}
        rows = {name: {title: with_interval(each) for title, each in row.items()} for name, row in figures.items()}
        titles = next(iter(figures.values()))
        means = {title: f"{np.mean([row[title].mean() for row in figures.values()]):.1f}" for title in titles}
        print_rows(rows | {"Mean": means})


def read_libraries(options: Namespace) -> list[Library]:
    folders = [*sorted(options.data.glob("library-*")), options.data / "passages-biomedicine"]
    return [each for folder in folders if (each := Library(*read_drafts(folder, options.split), options)).drafts]


def _paragraphs(library: Library) -> Figures:
    runs = {
        "By paragraph": by_paragraph(library.drafts, library.index, library.file("run")),
        "The strong peer": library.peer(library.paragraphs),
    }
    return {title: library.collection.ndcg(run) for title, run in runs.items()}


def _networks(library: Library) -> Figures:
    bare = product.without_networks("citations", library.options.work / "citations-signals")
    whole, light, signals = (
        library.collection.ndcg(by_paragraph(library.drafts, library.index, library.file(name), *flags))
        for name, flags in (("run", ()), ("fast", ("--fast",)), ("signals", ("--model", str(bare))))
    )
    return {"The signals": signals, "The light matcher adds": light - signals, "FBC adds": whole - light}


def citing_sentences(library: Library) -> dict[str, tuple[str, set[str]]]:
    """Return a sample of the sentences that cite, each with what it cites."""
    found = {
        f"{id_} {each['end']}": (row["content"][each["start"] : each["end"]], set(each["cites"]))
        for draft in library.drafts
        for id_, row in draft.passages.items()
        for each in row.get("sentences", ())
        if each["cites"]
    }
    return dict(random.Random(0).sample(list(found.items()), min(_SENTENCES, len(found))))


def _sentences(library: Library) -> Figures:
    if not (sentences := citing_sentences(library)):
        return {}
    collection = replace(library.collection, related={name: cited for name, (_, cited) in sentences.items()})
    ours = kept(library.file("gaps"), partial(_for_gaps, library, set(sentences)))
    peer = library.peer({name: text for name, (text, _) in sentences.items()})
    return {"By sentence": collection.ndcg(ours), "The strong peer": collection.ndcg(peer)}


def _for_gaps(library: Library, wanted: set[str]) -> Run:
    """Mark a gap at the end of each wanted sentence, and ask with ``--by gap``. A gap with no answer has no list."""
    queries, names = [], {}
    for draft in library.drafts:
        paragraphs = [draft.head["content"]]
        for id_, row in draft.passages.items():
            text = row["content"]
            for end in sorted((each["end"] for each in row["sentences"]), reverse=True):
                if (name := f"{id_} {end}") in wanted:
                    before = text[:end].rstrip(".!? ")
                    names[draft.head["id"], letters(before)[-_LAST_LETTERS:]] = name
                    text = f"{before} [CITE]{text[len(before) :]}"
            paragraphs.append(" ".join(text.split()))
        if "[CITE]" in (content := "\n\n".join(paragraphs).strip()):
            queries.append(draft.head | {"content": content})
    file, run = product.write_lines(library.file("gaps.jsonl"), queries), {name: [] for name in wanted}
    printed = product.run("related", "--index", library.index, "--file", file, "--by", "gap", "--json")
    for row in map(json.loads, printed.splitlines()):
        if name := names.get((row["query"], letters(row["text"][: row["gap"]])[-_LAST_LETTERS:])):
            run[name] = [each["id"] for each in row["related"]]
    return run


def _users_vectors(library: Library) -> Figures:
    encoder = library.options.encoder
    ours = kept(library.file(f"{fingerprint(encoder)}.own"), partial(_through_components, library, encoder))
    runs = {"With the user's vectors": ours, "That encoder with TF-IDF": library.peer(library.paragraphs, encoder)}
    return {title: library.collection.ndcg(run) for title, run in runs.items()}


def _through_components(library: Library, encoder: str) -> Run:
    """Each paragraph is asked alone, with nothing of its draft."""
    from haystack import Document

    from haystack_fbc import FaissStore, FBCRanker, KeySentenceExtractor, RelatedRetriever

    rows, paragraphs = library.collection.documents, library.paragraphs
    vectors = library.vectors(library.collection.texts, encoder).tolist()
    papers = [Document.from_dict(row | {"embedding": vector}) for row, vector in zip(rows, vectors, strict=True)]
    store, run = FaissStore(library.file(fingerprint(encoder))), {}
    store.delete_all_documents()
    store.write_documents(KeySentenceExtractor(entities="rules").run(papers)["documents"])
    retriever, ranker = RelatedRetriever(store, model="citations", top_k=100), FBCRanker("citations")
    for (id_, text), vector in zip(
        paragraphs.items(), library.vectors(list(paragraphs.values()), encoder), strict=True
    ):
        query = Document(content=text, embedding=vector.tolist())
        run[id_] = [each.id for each in ranker.run(query, retriever.run(query)["documents"])["documents"]]
    return run


def _check(library: Library) -> Figures:
    sampled = set(random.Random(0).sample(list(library.paragraphs), min(_CHECKED_PARAGRAPHS, len(library.paragraphs))))
    drafts = [
        replace(each, passages={id_: row for id_, row in each.passages.items() if id_ in sampled})
        for each in library.drafts
    ]
    drafts = [each for each in drafts if each.passages]
    flags = kept(library.file("check"), partial(checking.flags, library.collection, drafts, library.index))
    return {f"{kind}: flagged, %": 100.0 * np.array(flags.get(kind, [])) for kind in checking.KINDS}


if __name__ == "__main__":
    main()
