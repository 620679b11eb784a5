"""The pages that the service shows and that ``--html`` writes. They have no scripts, and load nothing."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, Template

from haystack_fbc.files.bibtex import citation_key
from haystack_fbc.querying.timeline import Timeline
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.text.cleaning import printable, prose
from haystack_fbc.text.fields import as_text
from haystack_fbc.views import marking, wording
from haystack_fbc.views.records import extra_fields
from haystack_fbc.views.time_axis import axis_of

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'"


def render(**parts: Any) -> Iterator[str]:
    """Takes ``answers`` or ``drafts``, and ``fields``.

    The service adds its ``form``, ``titled``, ``problem`` and ``public`` fields.
    """
    return _template("page.html").generate(**{"fields": (), "form": None, "public": ("content", "date")} | parts)


def render_timeline(timeline: Timeline, fields: Sequence[str]) -> Iterator[str]:
    return _template("timeline.html").generate(timeline=timeline, axis=axis_of(timeline), fields=fields)


@cache
def _template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else as_text(value) if value is None else value,
    )
    helpers = {"wording": wording, "marking": marking, "prose": prose, "extra_fields": extra_fields}
    constants = {"EVIDENCE_KEY": EVIDENCE_KEY, "POLICY": POLICY, "citation_key": citation_key}
    return environment.get_template(name, globals=helpers | constants)
