"""Every signal, by its name."""

from haystack_fbc.ranking import citations, lone_signals, signals, story_signals, subject_signals
from haystack_fbc.ranking.earlier import retired_citation_signals, retired_signals

_MODULES = (signals, subject_signals, story_signals, lone_signals, citations, retired_signals, retired_citation_signals)
SIGNALS = {each.name: each for module in _MODULES for each in vars(module).values() if isinstance(each, signals.Signal)}
