"""The requests and answers that ``/openapi.json`` describes."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from haystack_fbc import limits
from haystack_fbc.errors import BadFilterError, InputError
from haystack_fbc.files.columns import FileDocument
from haystack_fbc.index.filters import all_of, check_filters
from haystack_fbc.presets import FindName
from haystack_fbc.querying.conditions import at_time, between, fields_in
from haystack_fbc.querying.requests import Query, Wanted, pasted
from haystack_fbc.text.digest import DIGEST_KEY

_MOST_COMPARISONS = 64

Id = Annotated[str | None, Field(description="A stored document's id.")]
Find = Annotated[
    FindName | None, Field(description="What to look for. By default, same-event on news and to-cite on papers.")
]


class Article(BaseModel):
    """Give an id, or a text with what else is known about it."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    id: Id = None
    text: str | None = None
    title: str | None = None
    date: str | None = Field(default=None, examples=["2025-03-04"])
    references: list[str] = Field(default=[], description="The ids that the text cites.")

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if (self.id is None) == (self.text is None and self.title is None):
            raise ValueError("Give either id, or text with an optional title and date")
        if self.id is not None and (self.date or self.references):
            raise ValueError("date and references go with text, and not with id")
        return self

    def query(self) -> Query:
        return self.id if self.id is not None else self._document()

    def _document(self) -> FileDocument:
        return pasted(self.text or "", "The text", title=self.title, date=self.date, references=self.references)


class RelatedRequest(Article):
    find: Find = None
    top_k: int = Field(10, ge=1, le=100)
    min_score: float | None = Field(None, ge=0, le=1)
    filters: dict[str, Any] | None = Field(
        None,
        description="A Haystack filter on id or meta.FIELD.",
        examples=[{"field": "meta.desk", "operator": "==", "value": "city"}],
    )
    after: str | None = Field(None, description="Only documents of this day or later.")
    before: str | None = Field(None, description="Only documents of this day or earlier.")
    distinct: bool = Field(False, description="Return only one of several copies of a text.")
    one_per_event: bool = Field(False, description="With same-story: one result for each other event.")
    exclude_cited: bool = Field(False, description="Leave out the query's references.")
    fields: list[str] = Field([], max_length=64, description="Fields to add to each result, such as url and date.")

    def wanted(self) -> Wanted:
        if self.filters:
            _check(self.filters)
        options = self.model_dump(include={"top_k", "min_score", "distinct", "exclude_cited", "find", "one_per_event"})
        return Wanted(filters=all_of(between(self.after, self.before), self.filters), **options)


class MatchRequest(BaseModel):
    """A string is a text. For citations, a is the one that would cite b."""

    model_config = ConfigDict(extra="forbid")

    a: Article | str
    b: Article | str
    find: Find = None

    def queries(self) -> list[Query]:
        return [(Article(text=each) if isinstance(each, str) else each).query() for each in (self.a, self.b)]


class Match(BaseModel):
    score: float = Field(description="From 0 to 1.")
    evidence: dict[str, Any]


class Result(Match):
    model_config = ConfigDict(extra="allow")

    id: str
    title: str | None


class Related(BaseModel):
    query: Id
    related: list[Result]


class Health(BaseModel):
    status: str = Field(examples=["ok", "unavailable"])


class Problem(BaseModel):
    detail: str


def _check(filters: dict[str, Any]) -> None:
    """Allow filters only on ``id`` and ``meta.NAME``. Any other field would make the store read every document."""
    limits.check_nesting(filters, "filters")
    try:
        check_filters(at_time(filters))
    except BadFilterError as error:
        raise InputError(f"filters: {error.reason}") from None
    fields = fields_in(filters)
    for field in fields:
        if field in ("content", "embedding", "blob", "score", "sparse_embedding") or not _is_column(field):
            raise InputError(f"filters: a field must be id or meta.NAME, and not {field!r}.")
    if len(fields) > _MOST_COMPARISONS:
        raise InputError(f"filters: the limit is {_MOST_COMPARISONS} comparisons. The operator in takes many values.")


def _is_column(field: str) -> bool:
    return "." not in (name := field.removeprefix("meta.")) and name != DIGEST_KEY and field != "meta"
