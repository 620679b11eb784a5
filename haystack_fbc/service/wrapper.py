"""An index's pipeline, as Hayhooks wraps one."""

from typing import Any

from hayhooks import BasePipelineWrapper
from haystack.errors import FilterError

from haystack_fbc.errors import InputError
from haystack_fbc.lookup.matching import match
from haystack_fbc.lookup.requests import Scope, Wanted, pasted
from haystack_fbc.lookup.searcher import Searcher
from haystack_fbc.service.schemas import MatchRequest, RelatedRequest
from haystack_fbc.views.records import answer_record, check_fields, match_record


class RelatedWrapper(BasePipelineWrapper):
    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self._scope = scope

    def setup(self) -> None:
        """A first query loads every model, and shows that the index can answer."""
        self.searcher = Searcher(self._scope)
        self.pipeline = self.searcher.pipeline
        self.searcher.related(pasted("The news of the day.", "A first query"), Wanted())

    def run_api(self, request: RelatedRequest) -> dict[str, Any]:
        check_fields(request.fields, "fields")
        try:
            return answer_record(self.searcher.related(request.query(), request.wanted()), request.fields)
        except InputError as error:
            if isinstance(error.__cause__, FilterError):
                # Haystack's message may quote a value of a document that the standing filter hides.
                raise InputError("filters: a value cannot be compared with those in its field.") from None
            raise

    def match(self, request: MatchRequest) -> dict[str, Any]:
        first, second = map(self.searcher.document, request.queries())
        return match_record(match(self.pipeline, first, second))
