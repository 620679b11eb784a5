"""The pages that the service shows and that ``--html`` writes. They load no other file."""

import base64
import hashlib
from collections.abc import Container, Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader

from haystack_fbc.jobs.checking import Finding
from haystack_fbc.jobs.timeline import Timeline
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import printable
from haystack_fbc.text.fields import as_text
from haystack_fbc.views import marking, reasons, wording
from haystack_fbc.views.records import extra_fields
from haystack_fbc.views.shown import Shown, is_related
from haystack_fbc.views.time_axis import axis_of

_SCRIPT = (files(__package__) / "desk.js").read_text("utf-8")
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; script-src 'sha256-{_SCRIPT_HASH}'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)


def render(**parts: Any) -> Iterator[str]:
    """Takes ``answers`` or ``drafts``, and ``fields``."""
    return _generate("page.html", **parts)


def render_timeline(timeline: Timeline, fields: Sequence[str]) -> Iterator[str]:
    return _generate("timeline.html", timeline=timeline, fields=fields)


def render_findings(name: str, findings: Sequence[Finding]) -> Iterator[str]:
    return _generate("findings.html", name=name, findings=findings)


def render_links(results: Sequence[Record], public: Container[str]) -> str:
    """Return a fragment that a site can include. It is empty if there is nothing to link to."""
    return "".join(_generate("links.html", results=results, shown=Shown(public)))


def render_desk(public: Container[str], **parts: Any) -> str:
    return "".join(_generate("desk.html", shown=Shown(public), is_desk=True, script=_SCRIPT, **parts))


def render_locked() -> str:
    return "".join(_generate("locked.html"))


def _generate(template: str, **parts: Any) -> Iterator[str]:
    return _environment().get_template(template).generate(**{"fields": (), "shown": Shown(), "is_desk": False} | parts)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else as_text(value) if value is None else value,
    )
    environment.globals |= {"wording": wording, "reasons": reasons, "marking": marking}
    environment.globals |= {"extra_fields": extra_fields, "axis_of": axis_of, "EVIDENCE_KEY": EVIDENCE_KEY}
    environment.globals["POLICY"], environment.tests["related"] = POLICY, is_related
    return environment
