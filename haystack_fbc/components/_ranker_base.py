"""The arguments and loading that the two ranker components share."""

import os
from typing import ClassVar

from haystack import Document, component
from haystack.utils import Secret

from haystack_fbc.backends.runner import BackendName
from haystack_fbc.components._chunks import parent_id, parents
from haystack_fbc.components._common import HUB_TOKEN, LOADING, Device, Model, at_least_one, make_runtime, resolve_token
from haystack_fbc.conversion import as_document, to_document, to_record
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.presets import DEFAULT_PRESET
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.ranker import Asked, Ranker
from haystack_fbc.record import Record
from haystack_fbc.text.fields import MetaFields


class RankerBase:
    _LAST_STAGE: ClassVar[Stage]

    def __init__(
        self,
        model: Model = DEFAULT_PRESET,
        *,
        top_k: int = 10,
        shortlist: int | None = None,
        score_threshold: float | None = None,
        scale_score: bool = True,
        distinct: bool = False,
        exclude_cited: bool = False,
        group_by: str | None = None,
        entities: str | None = None,
        meta_fields: dict[str, str] | None = None,
        backend: BackendName | None = None,
        device: Device = None,
        token: Secret | None = HUB_TOKEN,
        batch_size: int = 16,
        evidence: bool = True,
    ) -> None:
        """
        :param model: A shipped checkpoint's name, a folder or a hub id.
        :param top_k: How many results are wanted.
        :param shortlist: Set this when another ranker follows. This one then returns at least so many documents,
            and leaves the threshold to the last, so one ``top_k`` or threshold can be given to the whole pipeline.
        :param score_threshold: Leave out results that score below this.
        :param scale_score: Give probabilities from 0 to 1, and not their logits.
        :param distinct: Return only one of several copies of a text.
        :param exclude_cited: Leave out the documents whose ids are among the query's ``references``.
        :param group_by: For a store of chunks, the field in ``meta`` that holds their parent's id, such as
            ``source_id``. Each result is then a parent, joined from those of its chunks that were given.
        :param entities: ``rules`` or a spaCy model, for documents that have no digest made with it. By default any
            digest will do, and new ones are made with the recogniser that the checkpoint was trained with.
        :param meta_fields: Other names for ``title``, ``date``, ``keywords`` and ``references`` in ``meta``.
        :param backend: ``openvino`` or ``torch``. By default OpenVINO on a CPU that has it, else torch.
        :param device: Where torch runs. By default a CUDA GPU if there is one.
        :param token: For private models on the hub.
        :param batch_size: How many pairs a network reads at once.
        :param evidence: Add ``meta["fbc_evidence"]``. Turn it off where another of our rankers follows.
        """
        self.model = os.fspath(model)
        self.top_k = at_least_one("top_k", top_k)
        self.shortlist = None if shortlist is None else at_least_one("shortlist", shortlist)
        self.score_threshold = score_threshold
        self.scale_score = scale_score
        self.distinct = distinct
        self.exclude_cited = exclude_cited
        self.group_by = group_by
        self.entities = entities
        self.meta_fields = meta_fields
        self.backend = backend
        self.device = device
        self.token = token
        self.batch_size = batch_size
        self.evidence = evidence
        self._fields = MetaFields.named(meta_fields)
        self._runtime = make_runtime(backend, device, batch_size)
        self._ranker: Ranker | None = None

    def warm_up(self) -> None:
        self._load()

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
    ) -> dict[str, list[Document]]:
        """Return copies of the best documents, each once and never the query, with ``meta["fbc_evidence"]``.

        A citation checkpoint returns no document dated after the query.

        :param query: A document, or a string, which is always text.
        """
        top_k = self.top_k if top_k is None else at_least_one("top_k", top_k)
        threshold = self.score_threshold if score_threshold is None else score_threshold
        if self.group_by:
            own = None if isinstance(query, str) else parent_id(as_document(query), self.group_by)
            documents = [each for each in parents(map(as_document, documents), self.group_by) if each.id != own]
        asked = Asked(
            top_k=max(top_k, self.shortlist or 0),
            score_threshold=threshold if self.shortlist is None else None,
            scale_score=self.scale_score if scale_score is None else scale_score,
            distinct=self.distinct if distinct is None else distinct,
            exclude_cited=self.exclude_cited if exclude_cited is None else exclude_cited,
            evidence=self.evidence,
        )
        # A string has no id, so no candidate is the query itself.
        record = Record(id="", content=query) if isinstance(query, str) else to_record(query)
        ranked = self._load().rank(record, list(map(to_record, documents)), asked)
        return {"documents": list(map(to_document, ranked))}

    def _load(self) -> Ranker:
        with LOADING:
            if self._ranker is None:
                token = resolve_token(self.token)
                matcher = Matcher(load_checkpoint(self.model, token), self._runtime, token)
                self._ranker = Ranker(matcher, self._LAST_STAGE, self._fields, self.entities)
            return self._ranker
