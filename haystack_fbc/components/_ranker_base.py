"""The arguments and loading that the two ranker components share."""

import logging
import os
from dataclasses import replace
from typing import ClassVar

from haystack import Document, component
from haystack.utils import Secret

from haystack_fbc.components._chunks import parent_id, parents
from haystack_fbc.components._common import (
    HUB_TOKEN,
    LOADING,
    Device,
    FieldCheck,
    Model,
    at_least_one,
    ends_a_pipeline,
    known_find,
    make_runtime,
    resolve_token,
)
from haystack_fbc.conversion import as_document, plain, to_document, to_documents, to_record, to_rows, to_shortlist
from haystack_fbc.errors import WarnsOnce
from haystack_fbc.models.backends.runner import BackendName
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.presets import DEFAULT_PRESET, FindName
from haystack_fbc.query import Ranker, Shortlist
from haystack_fbc.ranking.batch import foreign_tower
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.options import RankOptions
from haystack_fbc.record import Record
from haystack_fbc.text.fields import MetaFields

logger = logging.getLogger(__name__)


class RankerBase:
    """The constructor and ``run`` of ``LightRanker`` and ``FBCRanker``, which differ only in their last stage."""

    _LAST_STAGE: ClassVar[Stage]

    def __init__(
        self,
        model: Model = DEFAULT_PRESET,
        *,
        find: FindName | None = None,
        top_k: int = 10,
        shortlist: int | None = None,
        score_threshold: float | None = None,
        scale_score: bool = True,
        distinct: bool = False,
        one_per_event: bool = False,
        exclude_cited: bool = False,
        group_by: str | None = None,
        plain_results: bool = False,
        entities: str | None = None,
        meta_fields: dict[str, str] | None = None,
        backend: BackendName | None = None,
        device: Device = None,
        token: Secret | None = HUB_TOKEN,
        batch_size: int = 16,
    ) -> None:
        """Set up the ranker. The checkpoint is loaded by ``warm_up``, or by the first run.

        :param model: The checkpoint: a preset's name, such as ``news`` or ``citations``, a folder or a hub id.
        :param find: What to look for. The presets for news find ``same-event`` (the default), ``same-story``,
            ``same-subject``, ``same-issue`` or ``similar``, and ``citations`` finds ``to-cite`` (the default) or
            ``similar``. With ``same-story`` and ``same-subject``, each result's evidence says ``when`` it is:
            ``earlier``, ``same event``, ``later``, or ``None`` if that is unknown.
        :param top_k: The most documents to return.
        :param shortlist: Set this when another ranker follows. This ranker then returns up to ``shortlist`` documents,
            or ``top_k`` if that is more, and ignores the threshold. So one ``top_k`` or threshold can serve the whole
            pipeline. It leaves the shared entities and sentences of the evidence to the next ranker.
        :param score_threshold: Leave out results that score below this.
        :param scale_score: If true, scores are probabilities from 0 to 1. If false, they are logits.
        :param distinct: Of several near-duplicates, return only one.
        :param one_per_event: With ``same-story`` or ``same-subject``, return one article for each event, and none on
            the query's own.
        :param exclude_cited: Leave out the documents whose ids are among the query's ``references``.
        :param group_by: For a store of chunks, the field in ``meta`` that holds each chunk's parent id, such as
            ``source_id``. The chunks of each parent are then joined and ranked as one document.
        :param plain_results: Return the documents without their vectors and digests, as an API or an agent wants them.
            It has no effect together with ``shortlist``, since the next ranker needs them.
        :param entities: The entity recogniser: ``rules`` or a spaCy model's name. A digest that another recogniser made
            is then made again. By default any recogniser's digest is accepted, and a document without one is digested
            with the recogniser that the checkpoint was trained with.
        :param meta_fields: Your names for ``title``, ``date``, ``keywords`` and ``references`` in ``meta``, as in
            ``{"title": "headline"}``.
        :param backend: What runs the networks: ``openvino`` or ``torch``. The default is OpenVINO on a CPU that
            supports it, and otherwise torch.
        :param device: The device that torch runs on. The default is a CUDA GPU if there is one.
        :param token: A Hugging Face token, for private models.
        :param batch_size: How many pairs a network reads at once in torch. OpenVINO is no faster with many.
        """
        self.model = os.fspath(model)
        self.find = known_find(find)
        self.top_k = at_least_one("top_k", top_k)
        self.shortlist = None if shortlist is None else at_least_one("shortlist", shortlist)
        self.score_threshold = score_threshold
        self.scale_score = scale_score
        self.distinct = distinct
        self.one_per_event = one_per_event
        self.exclude_cited = exclude_cited
        self.group_by = group_by
        self.plain_results = plain_results
        self.entities = entities
        self.meta_fields = meta_fields
        self.backend = backend
        self.device = device
        self.token = token
        self.batch_size = batch_size
        self._fields = MetaFields.named(meta_fields)
        self._check_fields, self._warn = FieldCheck(meta_fields, group_by), WarnsOnce(logger)
        self._runtime = make_runtime(backend, device, batch_size)
        self._ranker: Ranker | None = None

    def warm_up(self) -> None:
        """Load the checkpoint and its networks now, so that the first run does not have to."""
        self._load().load()

    @component.output_types(documents=list[Document])
    def run(
        self,
        query: Document | str,
        documents: list[Document],
        top_k: int | None = None,
        score_threshold: float | None = None,
        scale_score: bool | None = None,
        distinct: bool | None = None,
        exclude_cited: bool | None = None,
        find: str | None = None,
        one_per_event: bool | None = None,
        query_embedding: list[float] | None = None,
    ) -> dict[str, list[Document]]:
        """Rank the documents, and return scored copies of the best under ``documents``.

        No id is returned twice, and the query's own id is never returned. A citation checkpoint also leaves out
        documents dated after the query.

        :param query: A document, or its text as a string. A string is never taken for an id.
        :param documents: The candidates to rank.
        :param top_k: Overrides the constructor's value for this run.
        :param score_threshold: Overrides the constructor's value for this run.
        :param scale_score: Overrides the constructor's value for this run.
        :param distinct: Overrides the constructor's value for this run.
        :param exclude_cited: Overrides the constructor's value for this run.
        :param find: Overrides the constructor's value for this run.
        :param one_per_event: Overrides the constructor's value for this run.
        :param query_embedding: The query's vector, by the embedder that made those of the documents. It takes the place
            of a query document's ``embedding``.
        """
        top_k = self.top_k if top_k is None else at_least_one("top_k", top_k)
        threshold = self.score_threshold if score_threshold is None else score_threshold
        if self.group_by:
            own = None if isinstance(query, str) else parent_id(as_document(query), self.group_by)
            joined = parents(map(as_document, documents), self.group_by, with_vectors=query_embedding is not None)
            documents = [parent for parent in joined if parent.id != own]
        options = RankOptions(
            top_k=max(top_k, self.shortlist or 0),
            min_score=threshold if self.shortlist is None else None,
            scale_score=self.scale_score if scale_score is None else scale_score,
            distinct=self.distinct if distinct is None else distinct,
            exclude_cited=self.exclude_cited if exclude_cited is None else exclude_cited,
            find=self.find if find is None else known_find(find),
            one_per_event=self.one_per_event if one_per_event is None else one_per_event,
            explained=None if self.shortlist is None else 0,
        )
        # A string has no id, so no candidate is the query itself.
        record = Record(id="", content=query) if isinstance(query, str) else to_record(query)
        shortlist = to_shortlist(documents, self._fields)
        if self.shortlist is None:
            self._check_fields(shortlist.candidates.metas)
        if query_embedding is not None:
            if None in shortlist.candidates.towers:
                self._warn("some documents came without their vectors. Set return_embedding=True on each retriever.")
            record, shortlist = _of_one_embedder(record, query_embedding, shortlist)
        if not (ranked := self._load().rank(record, shortlist, options)):
            return {"documents": []}
        if self.shortlist is not None:
            return {"documents": to_rows(ranked.for_next_ranker(), ranked.results)}
        if self._LAST_STAGE == "light" and not self.plain_results and not ends_a_pipeline(self):
            return {"documents": to_documents(ranked.for_next_ranker(), ranked.results())}
        results = map(plain, ranked.results()) if self.plain_results else ranked.results()
        return {"documents": list(map(to_document, results))}

    def _load(self) -> Ranker:
        with LOADING:
            if self._ranker is None:
                token = resolve_token(self.token)
                matcher = Matcher(load_checkpoint(self.model, token), self._runtime, token)
                self._ranker = Ranker(matcher, self._LAST_STAGE, self._fields, self.entities)
            return self._ranker


def _of_one_embedder(query: Record, embedding: list[float], shortlist: Shortlist) -> tuple[Record, Shortlist]:
    """Give the query its vector, and take all of that width as one embedder's: a tower, if any digest names one."""
    candidates, width = shortlist.candidates, len(embedding)
    pairs = zip(candidates.towers, candidates.vectors, strict=True)
    of_that_width = dict.fromkeys(tower for tower, vector in pairs if vector is not None and len(vector) == width)
    chosen = next((tower for tower in of_that_width if tower != foreign_tower(width)), foreign_tower(width))
    towers = [chosen if tower in of_that_width else tower for tower in candidates.towers]
    # With no vector to compare, a prepared query keeps its own mark, so that the ranker may make the missing ones.
    query = replace(query, embedding=embedding, tower=chosen if of_that_width else None)
    return query, replace(shortlist, candidates=replace(candidates, towers=towers))
