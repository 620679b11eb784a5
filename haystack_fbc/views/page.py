"""The pages that the service shows and that ``--html`` writes. They load no other file."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader

from haystack_fbc.jobs.checking import Finding
from haystack_fbc.jobs.timeline import Timeline
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import as_read, blank_markup, printable, unfilled
from haystack_fbc.text.digest import DigestSettings, digest_meta, digest_of
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.entities import RULES
from haystack_fbc.text.fields import as_text
from haystack_fbc.text.linkable import AcceptedLink
from haystack_fbc.text.names import name_spans
from haystack_fbc.views import wording
from haystack_fbc.views.records import extra_fields
from haystack_fbc.views.shown import Shown, is_related

_SCRIPT = (files(__package__) / "desk.js").read_text("utf-8")
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; script-src 'sha256-{_SCRIPT_HASH}'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)

_SHOWN_CHARACTERS = 20_000
_PARAGRAPH_END = re.compile(r"(?:\n|(?<=[.!?\"”。！？]))[^\S\n]*+\n\s*+")

_MOST_BARS = 60
_TICKS = 4
# Pins that are nearer than this would cover one another on a narrow screen.
_PIN_WIDTH = 7


def render(**parts: Any) -> Iterator[str]:
    """Yield the page that ``--html`` writes for ``answers`` or ``drafts``, with any ``fields``."""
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
    environment.globals |= {"wording": wording, "marked": marked, "with_entities": with_entities, "cut_at": cut_at}
    environment.globals |= {"extra_fields": extra_fields, "axis_of": axis_of, "EVIDENCE_KEY": EVIDENCE_KEY}
    environment.globals["AcceptedLink"] = AcceptedLink
    environment.globals["POLICY"], environment.tests["related"] = POLICY, is_related
    return environment


class Run(NamedTuple):
    kind: str
    """``plain``, ``key``, or ``closest`` for the key sentence that is nearest to one of the other document's."""
    pieces: list[tuple[str, bool]]
    """The pieces of the text, each with whether it is an entity."""


def marked(document: Record, entities: Sequence[str], closest: dict[str, Any] | None) -> list[list[Run]]:
    """Return the document's marked paragraphs. A very long text is cut to its opening and its key sentences."""
    text, offsets = blank_markup(as_read(document.content, document.meta)), _key_offsets(document)
    kinds = dict.fromkeys(zip(offsets[::2], offsets[1::2], strict=True), "key")
    if closest:
        best = closest["start"], closest["end"]
        kinds = {span: kind for span, kind in kinds.items() if span[1] <= best[0] or span[0] >= best[1]}
        kinds[best] = "closest"
    paragraphs: list[list[Run]] = [[]]
    breaks = {match.end() for match in _PARAGRAPH_END.finditer(text, 0, _SHOWN_CHARACTERS)}
    for start, end in pairwise(sorted({0, len(text), *breaks, *(offset for span in kinds for offset in span)})):
        kind, piece = (
            next((kind for span, kind in kinds.items() if span[0] <= start < span[1]), "plain"),
            text[start:end],
        )
        if kind == "plain" and end > _SHOWN_CHARACTERS and piece.strip():
            piece = f"{text[start:_SHOWN_CHARACTERS]} […] "
        if start in breaks:
            paragraphs.append([])
        paragraphs[-1].append(Run(kind, with_entities(piece, entities)))
    return [runs for runs in paragraphs if any(words.strip() for run in runs for words, _ in run.pieces)]


def with_entities(text: str, entities: Sequence[str]) -> list[tuple[str, bool]]:
    text = re.sub(r"\s+", " ", unfilled(text))
    return cut_at(text, name_spans(text, entities))


def cut_at(text: str, spans: Sequence[tuple[int, int]]) -> list[tuple[str, bool]]:
    """Return the text's pieces, each with whether it is one of the spans."""
    cuts = [0, *(at for span in spans for at in span), len(text)]
    return [(text[start:end], at % 2 == 1) for at, (start, end) in enumerate(pairwise(cuts)) if start < end]


def _key_offsets(document: Record) -> list[int]:
    """Return where the key sentences are. A document from an index that we did not build is digested here."""
    if digest := digest_meta(document.meta):
        return digest["sentences"]
    plain = PlainDocument(content=document.content or "")
    return digest_of(plain, DigestSettings(entities=RULES)).to_meta()["sentences"]


class Bar(NamedTuple):
    left: float
    width: float
    height: float
    articles: int


class Pin(NamedTuple):
    number: int
    left: float
    lane: int
    is_own: bool


@dataclass(frozen=True, kw_only=True)
class Axis:
    bars: list[Bar]
    pins: list[Pin]
    ticks: list[tuple[float, str]]
    days_a_bar: int


def axis_of(timeline: Timeline) -> Axis | None:
    """Lay out a timeline's chart, in percentages of its width. There is none without two different dates."""
    days = [day for day in timeline.days if day]
    if len(set(days)) < 2:
        return None
    first, span = min(days), max(days) - min(days) + 1
    step = -(-span // _MOST_BARS)
    counts = Counter((day - first) // step for day in days)
    width = 100 / (max(counts) + 1)

    def position(day: int) -> float:
        return (day - first + 0.5) / step * width

    pins: list[Pin] = []
    for number, event in enumerate(timeline.events, 1):
        if event.day:
            near = {pin.lane for pin in pins if position(event.day) - pin.left < _PIN_WIDTH}
            lane = min(set(range(len(near) + 1)) - near)
            pins.append(Pin(number, position(event.day), lane, timeline.query.id in event.documents))
    marked = sorted({first + round((span - 1) * at / (_TICKS - 1)) for at in range(_TICKS)})
    return Axis(
        bars=[Bar(at * width, width, 100 * count / max(counts.values()), count) for at, count in counts.items()],
        pins=pins,
        ticks=[(position(day), date.fromordinal(day).isoformat()) for day in marked],
        days_a_bar=step,
    )
