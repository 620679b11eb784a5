"""The fast ranker."""

from haystack import component

from haystack_fbc.components._ranker_base import RankerBase


@component
class LightRanker(RankerBase):
    """Orders all candidates by the signals, then the likely ones among the best 30 with the light matcher as well.

    ```python
    related = LightRanker().run(query=article, documents=candidates, top_k=5)["documents"]
    ```
    """

    _LAST_STAGE = "light"
