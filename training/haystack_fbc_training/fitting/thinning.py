"""Cutting training documents down to a title alone, or a text with no title, as users' documents often are."""

import numpy as np

from haystack_fbc.ranking.profile import Profile
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.text.digest import DigestSettings, digest_of
from haystack_fbc.text.document import PlainDocument
from haystack_fbc_training.recipe import Training


def thinned(profile: Profile, reader: Reader, training: Training, random: np.random.Generator) -> Profile:
    document, draw = profile.document, random.random()
    if not (document.title and document.content) or draw >= training.title_only + training.untitled:
        return profile
    if draw >= training.title_only:
        return reader.profile(PlainDocument(content=document.content), profile.digest)
    # A headline that is given as a string arrives as a text.
    is_text = draw < training.title_only / 2
    thin = PlainDocument(content=document.title) if is_text else PlainDocument(title=document.title, content="")
    return reader.profile(thin, digest_of(thin, DigestSettings.from_fingerprint(profile.digest.settings)))
