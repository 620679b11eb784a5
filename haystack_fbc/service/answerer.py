"""What the service's routes do, given their requests."""

from typing import Any

from haystack_fbc.errors import BadFilterError, InputError
from haystack_fbc.querying.conditions import fields_in
from haystack_fbc.querying.matching import match
from haystack_fbc.querying.requests import Scope, Wanted, pasted
from haystack_fbc.querying.searcher import Searcher
from haystack_fbc.service.public_fields import PublicFields
from haystack_fbc.service.schemas import MatchRequest, RelatedRequest
from haystack_fbc.views.records import answer_record, check_fields, match_record


class Answerer:
    def __init__(self, scope: Scope, public: PublicFields | None = None) -> None:
        """Answer a trial query, which loads every model and shows that the index works."""
        self.public = PublicFields() if public is None else public
        self.searcher = Searcher(scope)
        self.searcher.check()
        self.searcher.related(pasted("The news of the day.", "A first query"), Wanted())

    def related(self, request: RelatedRequest) -> dict[str, Any]:
        check_fields(request.fields, "fields")
        self.public.require(request.fields, "fields")
        wanted = request.wanted()
        self.public.require(fields_in(wanted.filters) if wanted.filters else (), "filters")
        self.public.require(["references"] if request.exclude_cited and request.id else (), "exclude_cited")
        try:
            return answer_record(self.searcher.related(request.query(), wanted), request.fields)
        except BadFilterError:
            # The message may quote a value of a document that the standing filter hides.
            raise InputError("filters: a value cannot be compared with those in its field.") from None

    def match(self, request: MatchRequest) -> dict[str, Any]:
        first, second = map(self.searcher.document, request.queries())
        return match_record(match(self.searcher.ranker, first, second, request.find))
