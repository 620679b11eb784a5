"""The tools that a Haystack ``Agent`` uses to look things up in an index."""

import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any

from docstring_parser import parse
from haystack.core.serialization import generate_qualified_class_name
from haystack.tools import Tool, Toolset, create_tool_from_function

from haystack_fbc.agents.tools import ArchiveTools
from haystack_fbc.components._common import Model
from haystack_fbc.jobs.conditions import parse_conditions
from haystack_fbc.jobs.searcher import SearcherSettings


class ArchiveToolset(Toolset):
    """Three tools for an ``Agent``: ``related``, ``search`` and ``timeline``. Each answers in short JSON.

    ```python
    agent = Agent(chat_generator=generator, tools=ArchiveToolset("archive/"))
    ```
    """

    def __init__(
        self,
        index: str | os.PathLike[str],
        *,
        model: Model | None = None,
        standing_filter: Sequence[str] = (),
        fast: bool = False,
        unpublished: bool = False,
    ) -> None:
        """Set up the tools. The index is opened by the first call.

        :param index: An index's folder or URL.
        :param model: The checkpoint. The default is the one that the index was built with.
        :param standing_filter: Conditions such as ``desk=sport``. The tools can find nothing that fails them.
        :param fast: Stop after the light ranker.
        :param unpublished: Also find what is hidden or restricted, such as drafts and posts for paying members.
        """
        self.index = os.fspath(index)
        self.model = None if model is None else os.fspath(model)
        self.standing_filter = [standing_filter] if isinstance(standing_filter, str) else list(standing_filter)
        self.fast = fast
        self.unpublished = unpublished
        standing = parse_conditions(self.standing_filter, "standing_filter")
        settings = SearcherSettings(
            index=self.index, model=self.model, fast=fast, standing=standing, unpublished=unpublished
        )
        self._archive = ArchiveTools(settings)
        super().__init__(tools=list(map(_as_tool, self._archive.tools)))

    def to_dict(self) -> dict[str, Any]:
        """Return the constructor's arguments, for a pipeline's YAML."""
        arguments = {name: getattr(self, name) for name in ("index", "model", "standing_filter", "fast", "unpublished")}
        return {"type": generate_qualified_class_name(type(self)), "data": arguments}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "ArchiveToolset":
        """Make the toolset that ``to_dict`` describes.

        :param data: What ``to_dict`` returned.
        """
        return cls(**data["data"])

    def close(self) -> None:
        """Release the index's files or connection."""
        self._archive.close()


def _as_tool(function: Callable[..., str]) -> Tool:
    docstring = parse(inspect.getdoc(function) or "")
    tool = create_tool_from_function(function, description=docstring.short_description)
    for parameter in docstring.params:
        tool.parameters["properties"][parameter.arg_name]["description"] = parameter.description
    return tool
