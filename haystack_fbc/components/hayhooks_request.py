"""The component that describes a request's fields to a stock Hayhooks."""

from typing import Annotated, Any

from haystack import component
from pydantic import Field

from haystack_fbc.presets import FindName

_OPTIONAL = Field(default=None)


@component
class HayhooksRequest:
    """Gives Hayhooks the types of a pipeline's inputs, and does nothing when it runs.

    Hayhooks takes each input's type from the first socket that the YAML names for it, and requires the input unless
    that type has a default. Haystack cannot connect a socket of such a type, so the working components have none.
    Documents are typed as dictionaries, since Hayhooks would drop the fields that ``Document.to_dict`` flattens.
    """

    def run(
        self,
        query: Annotated[dict[str, Any] | str | None, _OPTIONAL] = None,
        query_id: Annotated[str | None, _OPTIONAL] = None,
        top_k: Annotated[int | None, Field(default=None, ge=1)] = None,
        filters: Annotated[dict[str, Any] | None, _OPTIONAL] = None,
        find: Annotated[FindName | None, _OPTIONAL] = None,
        score_threshold: Annotated[float | None, _OPTIONAL] = None,
        distinct: Annotated[bool | None, _OPTIONAL] = None,
        one_per_event: Annotated[bool | None, _OPTIONAL] = None,
        exclude_cited: Annotated[bool | None, _OPTIONAL] = None,
        documents: list[dict[str, Any]] | None = None,
    ) -> dict[str, Any]:
        return {}
