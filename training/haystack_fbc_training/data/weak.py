"""Weak labels for a collection that has none: the two halves of a document belong together."""

from collections.abc import Sequence
from dataclasses import replace

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.text.cleaning import blank_markup
from haystack_fbc.text.sentences import split_sentences
from haystack_fbc_training.data.labels import Labels


def halve(documents: Sequence[FileDocument]) -> tuple[list[FileDocument], Labels]:
    """Split each document into two related halves.

    The first half keeps the title. Neither keeps the date, which would give every pair away.
    """
    halves: list[FileDocument] = []
    related: dict[int, list[int]] = {}
    for document in documents:
        title = {key: value for key, value in document.meta.items() if key == "title"}
        sentences = split_sentences(blank_markup(document.content))
        if len(sentences) + len(title) < 2:
            continue
        cut = sentences[len(sentences) // 2].start
        related |= {len(halves): [len(halves) + 1], len(halves) + 1: [len(halves)]}
        halves += [
            replace(document, id=f"{document.id}#1", content=document.content[:cut], meta=title),
            replace(document, id=f"{document.id}#2", content=document.content[cut:], meta={}),
        ]
    if not halves:
        raise InputError("Weak pairs need documents of two sentences or more, or of a title and a text.")
    return halves, Labels(kind="weak", related=related)
