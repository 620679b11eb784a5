"""The column of a backup that holds what an index knows beside a document and its revisions."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, FiniteFloat, StringConstraints

KEPT_COLUMN = "fbc_kept"

# It becomes part of a file's name.
View = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{1,64}$")]


class Settings(BaseModel):
    model: str
    digest: str | None = None
    encoder: str | None = None


class Kept(BaseModel):
    model_config = ConfigDict(extra="forbid")

    settings: Settings | None = None
    """What the index was built with. Only the first row has them."""
    ruled: dict[str, FiniteFloat] = {}
    """When each link was last pinned, blocked or cleared."""
    stories: dict[View, str] = {}
    """The document's story, for each audience."""
    former_stories: dict[View, str] = {}
    """The same, where the document has changed since it was placed."""
