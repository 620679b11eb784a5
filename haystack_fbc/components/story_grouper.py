"""The component that groups documents into running stories."""

import os
from dataclasses import replace
from typing import Any

from haystack import Document, component
from haystack.utils import Secret

from haystack_fbc.components._common import HUB_TOKEN, LOADING, Device, FieldCheck, Model, make_runtime, resolve_token
from haystack_fbc.conversion import passed_on, to_record
from haystack_fbc.jobs.stories import assign_stories, members_of, story_neighbours, story_of
from haystack_fbc.models.backends.runner import BackendName
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.presets import DEFAULT_PRESET
from haystack_fbc.query import Ranker, Retriever
from haystack_fbc.ranking.finds import chosen_find
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.preparing import Preparer
from haystack_fbc.stores.view import Audience, IndexView
from haystack_fbc.text.fields import MetaFields, as_text
from haystack_fbc.views.records import story_record

STORY_KEY = "fbc_story"


@component
class StoryGrouper:
    """Groups documents into running stories, as the command ``stories`` does. It needs no store.

    Each document gets its story's id in ``meta["fbc_story"]``. One that already has an id there keeps it. So give the
    last run's documents together with the new ones, and only the new ones are placed.

    ```python
    stories = StoryGrouper().run(documents=articles)["stories"]
    ```
    """

    def __init__(
        self,
        model: Model = DEFAULT_PRESET,
        *,
        meta_fields: dict[str, str] | None = None,
        backend: BackendName | None = None,
        device: Device = None,
        token: Secret | None = HUB_TOKEN,
    ) -> None:
        """Set up the grouper. The checkpoint is loaded by ``warm_up``, or by the first run.

        :param model: A checkpoint that can find ``same-story``: a preset's name, a folder or a hub id.
        :param meta_fields: Your names for ``title``, ``date`` and ``keywords`` in ``meta``.
        :param backend: What runs the networks, as in the rankers.
        :param device: The device that torch runs on. The default is a CUDA GPU if there is one.
        :param token: A Hugging Face token, for private models.
        """
        self.model = os.fspath(model)
        self.meta_fields = meta_fields
        self.backend = backend
        self.device = device
        self.token = token
        self._fields = MetaFields.named(meta_fields)
        self._check_fields = FieldCheck(meta_fields)
        self._runtime = make_runtime(backend, device)
        self._loaded: tuple[Preparer, Ranker] | None = None

    def warm_up(self) -> None:
        """Load the checkpoint now, so that the first run does not have to."""
        self._load()[1].load()

    @component.output_types(documents=list[Document], stories=list[dict[str, Any]])
    def run(self, documents: list[Document]) -> dict[str, Any]:
        """Return copies of the documents under ``documents``, and their stories under ``stories``.

        Each story has its id in ``story``, a ``title``, and its documents' ids by date in ``documents``. The largest
        comes first. A document that belongs with no other is a story of its own.

        :param documents: The documents to group. Digests and vectors from ``LightEmbedder`` are not made again.
        """
        (preparer, ranker), given = self._load(), list(map(to_record, documents))
        self._check_fields([document.meta for document in given])
        prepared = {each.id: each for each in preparer.prepare(given, ranker.checkpoint.config.digest.resolved())}
        index = FolderIndex(None)
        index.apply(prepared.values())
        view = IndexView(index, Audience(unpublished=True, fields=self._fields))
        retriever = Retriever(view, self.model, self._runtime, resolve_token(self.token))
        placed = {each.id: story for each in given if (story := as_text(each.meta.get(STORY_KEY)))}
        unplaced = {id_: each for id_, each in prepared.items() if id_ not in placed}
        links = {id_: story_neighbours(document, retriever, ranker) for id_, document in unplaced.items()}
        placed = assign_stories(links, placed, {})
        stories = (
            story_of(story, [prepared[id_] for id_ in ids], self._fields) for story, ids in members_of(placed).items()
        )
        return {
            "documents": [passed_on(replace(each, meta=each.meta | {STORY_KEY: placed[each.id]})) for each in given],
            "stories": [story_record(story, self._fields) for story in stories],
        }

    def _load(self) -> tuple[Preparer, Ranker]:
        with LOADING:
            if self._loaded is None:
                token = resolve_token(self.token)
                checkpoint = load_checkpoint(self.model, token)
                chosen_find(checkpoint.config, "same-story")
                ranker = Ranker(Matcher(checkpoint, self._runtime, token), "light", self._fields)
                self._loaded = Preparer(checkpoint, self._runtime, self._fields, token), ranker
            return self._loaded
