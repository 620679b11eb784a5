"""Invented documents that show a backend what its inputs look like."""

from importlib.resources import files

from haystack_fbc.text.digest import Digest, DigestSettings, make_digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.entities import RULES


def sample_documents() -> list[tuple[PlainDocument, Digest]]:
    lines = (files("haystack_fbc.models.backends") / "samples.txt").read_text("utf-8").splitlines()
    documents = [PlainDocument(title=title, content=content) for title, content in (line.split("|") for line in lines)]
    return [(document, make_digest(document, DigestSettings(entities=RULES))) for document in documents]
