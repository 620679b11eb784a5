"""The requests and answers of the routes. ``/openapi.json`` publishes these classes' names and docstrings."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from haystack_fbc.errors import BadFilterError, InputError
from haystack_fbc.jobs.conditions import date_filter, fields_in, parse_conditions
from haystack_fbc.jobs.searcher import Query, QueryOptions, pasted
from haystack_fbc.presets import FindName
from haystack_fbc.stores.filters import Filters, all_of, at_time, check_filters
from haystack_fbc.stores.overrides import Action
from haystack_fbc.support import limits
from haystack_fbc.text.digest import DIGEST_KEY
from haystack_fbc.text.formats import PasteFormat

_MOST_COMPARISONS, _MOST_CONDITIONS, _MOST_SHOWN_FIELDS = 64, 256, 64
# A folder reads a field of every document when a filter first names it, and keeps only some fields in memory.
_MOST_FILTERED_FIELDS = 8
_RANK_OPTIONS = {"top_k", "min_score", "distinct", "exclude_cited", "find", "one_per_event"}

Id = Annotated[str | None, Field(description="A stored document's id.")]
Find = Annotated[
    FindName | None,
    Field(description="What to look for. By default, same-subject (for a match, same-event) or to-cite."),
]
Fields = Annotated[
    list[str],
    Field(description="Fields to add to each result, such as url,date."),
    AfterValidator(lambda lists: [name.strip() for names in lists for name in names.split(",") if name.strip()]),
    Field(max_length=_MOST_SHOWN_FIELDS),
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

    def query(self, format_: PasteFormat) -> Query:
        if self.id is not None:
            return self.id
        fields = {"title": self.title, "date": self.date, "references": self.references}
        return pasted(self.text or "", "The text", format_, **fields)


class RelatedRequest(Article):
    find: Find = None
    by: Literal["document", "sentence"] = Field("document", description="On news, sentence suggests links in the text.")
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
    one_per_event: bool = Field(False, description="With same-subject or same-story: one result for each other event.")
    exclude_cited: bool = Field(False, description="Leave out the query's references.")
    fields: list[str] = Field(
        [], max_length=_MOST_SHOWN_FIELDS, description="Fields to add to each result, such as url."
    )

    def options(self) -> QueryOptions:
        if self.filters:
            _check_filter_limits(self.filters)
        options = self.model_dump(include=_RANK_OPTIONS)
        return QueryOptions(filters=all_of(date_filter(self.after, self.before), self.filters), **options)


class _FilteredQuery(BaseModel):
    """What the routes that take a query string share. They ignore other parameters, which caches and trackers add."""

    model_config = ConfigDict(allow_inf_nan=False)

    after: str | None = Field(None, description="Only documents of this day or later.")
    before: str | None = Field(None, description="Only documents of this day or earlier.")
    where: list[str] = Field([], max_length=_MOST_COMPARISONS, description="Such as desk=city. May be repeated.")
    fields: Fields = []

    def filters(self) -> Filters:
        if conditions := parse_conditions(self.where, "where"):
            _check_filter_limits(conditions)
        return all_of(date_filter(self.after, self.before), conditions)


class RelatedQuery(_FilteredQuery):
    id: str = Field(description="A stored document's id.")
    find: Find = None
    top_k: int = Field(10, ge=1, le=100)
    min_score: float | None = Field(None, ge=0, le=1, description="For HTML, it replaces the box's own thresholds.")
    distinct: bool = False
    one_per_event: bool = False
    exclude_cited: bool = False
    format: Literal["json", "html"] | None = Field(None, description="html is a list of links to include in a page.")

    def options(self) -> QueryOptions:
        options = self.model_dump(include=_RANK_OPTIONS)
        return QueryOptions(filters=self.filters(), **options)


class SearchQuery(_FilteredQuery):
    q: str = Field(description="Words that must all occur. A phrase goes in double quotes.")
    order: Literal["best", "newest"] = "best"
    top_k: int = Field(10, ge=1, le=100, description="How many results a page has.")
    page: int = Field(1, ge=1)


class TimelineQuery(BaseModel):
    id: str = Field(description="A stored article's id.")
    top_k: int = Field(12, ge=1, le=100, description="The most events.")
    fields: Fields = []


class LinkRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: str = Field(description="The article whose list it is.")
    link: str = Field(description="The document to pin to it, or to block from it.")
    action: Action


class RowOutcome(BaseModel):
    id: str | None
    outcome: str = Field(examples=["added", "updated", "unchanged", "deleted", "older", "refused"])
    detail: str | None = Field(None, description="Why it was refused, or why it stays deleted.")


class Outcomes(BaseModel):
    results: list[RowOutcome] = Field(description="One for each row, in order.")


class Passage(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str
    title: str | None
    passage: str


class SearchResults(BaseModel):
    total: int
    results: list[Passage]
    corrections: dict[str, str] = Field(description="For each word that nothing has, the one that was sought.")


class TimelineEvents(BaseModel):
    query: str
    events: list[dict[str, Any]]


class MatchRequest(BaseModel):
    """A string is a text. For citations, a is the one that would cite b."""

    model_config = ConfigDict(extra="forbid")

    a: Article | str
    b: Article | str
    find: Find = None

    def queries(self, format_: PasteFormat) -> list[Query]:
        return [(Article(text=side) if isinstance(side, str) else side).query(format_) for side in (self.a, self.b)]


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


class Sentences(BaseModel):
    query: Id
    sentences: list[dict[str, Any]] = Field(description="Those with suggestions, as the command prints them.")


class Health(BaseModel):
    status: str = Field(examples=["ok", "unavailable"])


class Problem(BaseModel):
    detail: str


def _check_filter_limits(filters: dict[str, Any]) -> None:
    """Refuse a filter that would cost too much. Any field but ``id`` and ``meta.NAME`` would read every document."""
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
    if len({field.removeprefix("meta.") for field in fields}) > _MOST_FILTERED_FIELDS:
        raise InputError(f"filters: the limit is {_MOST_FILTERED_FIELDS} different fields.")
    if _count_conditions(filters) > _MOST_CONDITIONS:
        raise InputError(f"filters: the limit is {_MOST_CONDITIONS} conditions, with each AND, OR and NOT.")


def _count_conditions(filters: dict[str, Any]) -> int:
    return 1 if "field" in filters else 1 + sum(map(_count_conditions, filters["conditions"]))


def _is_column(field: str) -> bool:
    return "." not in (name := field.removeprefix("meta.")) and name != DIGEST_KEY and field != "meta"
