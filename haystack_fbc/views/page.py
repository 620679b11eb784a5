"""The pages that the service shows and that ``--html`` writes. They load no other file."""

import base64
import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader

from haystack_fbc.jobs.searcher import is_pinned
from haystack_fbc.jobs.timeline import Timeline
from haystack_fbc.presets import LIKELY, POSSIBLE
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.ranking.rules import LONGEST_EVENT_DAYS
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import as_read, blank_markup, printable, unfilled
from haystack_fbc.text.digest import DigestSettings, digest_meta, digest_of
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.entities import RULES
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.linkable import AcceptedLink
from haystack_fbc.text.names import name_spans
from haystack_fbc.views import wording
from haystack_fbc.views.documents import DocumentView
from haystack_fbc.views.records import extra_fields

_SCRIPT = (files(__package__) / "desk.js").read_text("utf-8")
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; script-src 'sha256-{_SCRIPT_HASH}'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)

_SAME_EVENT = "same event"
_HEADINGS = {"earlier": "Earlier", _SAME_EVENT: "The same event", "later": "Later", None: "On the same story"}

_SHOWN_CHARACTERS = 20_000
_PARAGRAPH_END = re.compile(r"(?:\n|(?<=[.!?\"”。！？]))[^\S\n]*+\n\s*+")

_MOST_BARS = 60
_TICKS = 4
# Pins that are nearer than this would cover one another on a narrow screen.
_PIN_WIDTH = 7


def stream(template: str, view: DocumentView, **context: Any) -> Iterator[str]:
    """Yield a page piece by piece, so that a long one can be written while its answers are computed."""
    return _environment().get_template(template).generate(view=view, **context)


def render(template: str, view: DocumentView, **context: Any) -> str:
    return "".join(stream(template, view, **context))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    helpers: list[Any] = [AcceptedLink, axis_of, cut_at, extra_fields, marked, sections_of, with_entities]
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {"wording": wording, "EVIDENCE_KEY": EVIDENCE_KEY, "POLICY": POLICY, "SCRIPT": _SCRIPT}
    environment.globals |= {"fields": (), "is_desk": False}
    environment.tests["related"] = _is_related
    return environment


def _printable(value: object) -> object:
    """Clean each value that a template prints. Markup is a subclass of ``str``, and must stay as it is."""
    if value is None:
        return ""
    return printable(value) if type(value) is str else value


def _is_related(result: Record) -> bool:
    return (result.score or 0) >= POSSIBLE or is_pinned(result)


def sections_of(results: Sequence[Record], view: DocumentView) -> list[tuple[str | None, list[Record]]]:
    """Return the related results under their headings. A story's are in the order of their dates."""
    related = list(filter(_is_related, results))
    if not any("when" in result.meta[EVIDENCE_KEY] for result in related):
        return [(None, related)] if related else []
    when = {result.id: result.meta[EVIDENCE_KEY]["when"] for result in related}
    for id_ in _doubtful_reports([result for result in related if when[result.id] == _SAME_EVENT]):
        when[id_] = None
    related.sort(key=lambda result: (not is_pinned(result), view.day(result)))
    sections = [(name, [result for result in related if when[result.id] == key]) for key, name in _HEADINGS.items()]
    return [(name, members) for name, members in sections if members]


def _doubtful_reports(reports: Sequence[Record]) -> Iterator[str]:
    """Yield the ids of those that are marked as the same event with no date to bear that out, and may not be it.

    An event lasts a few days, so those far from its best dated report tell of another.
    """
    days = {report.id: MetaFields().day(report.meta) for report in reports}
    event_day = next(filter(None, days.values()), None)
    for report in reports:
        evidence, day = report.meta[EVIDENCE_KEY], days[report.id]
        if evidence["days_apart"] is None and not evidence["is_copy_of_query"]:
            is_far = day and event_day and abs(day - event_day) > LONGEST_EVENT_DAYS
            if is_far or (report.score or 0) < LIKELY:
                yield report.id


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
        kind = next((kind for span, kind in kinds.items() if span[0] <= start < span[1]), "plain")
        piece = text[start:end]
        if kind == "plain" and end > _SHOWN_CHARACTERS and piece.strip():
            piece = f"{text[start:_SHOWN_CHARACTERS]} […] "
        if start in breaks:
            paragraphs.append([])
        paragraphs[-1].append(Run(kind, with_entities(piece, entities)))
    return [runs for runs in paragraphs if any(words.strip() for run in runs for words, _ in run.pieces)]


def with_entities(text: str, entities: Sequence[str]) -> list[tuple[str, bool]]:
    """Return the text's pieces, each with whether it is one of the entities."""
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
    step = math.ceil(span / _MOST_BARS)
    counts = Counter((day - first) // step for day in days)
    width = 100 / (max(counts) + 1)

    def position(day: int) -> float:
        return (day - first + 0.5) / step * width

    pins: list[Pin] = []
    for number, event in enumerate(timeline.key_events, 1):
        if event.day:
            near = {pin.lane for pin in pins if position(event.day) - pin.left < _PIN_WIDTH}
            lane = min(set(range(len(near) + 1)) - near)
            pins.append(Pin(number, position(event.day), lane, timeline.query.id in event.documents))
    ticks = sorted({first + round((span - 1) * at / (_TICKS - 1)) for at in range(_TICKS)})
    return Axis(
        bars=[Bar(at * width, width, 100 * count / max(counts.values()), count) for at, count in counts.items()],
        pins=pins,
        ticks=[(position(day), date.fromordinal(day).isoformat()) for day in ticks],
        days_a_bar=step,
    )
