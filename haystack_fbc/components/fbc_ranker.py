"""The final ranker."""

from haystack import component

from haystack_fbc.components._ranker_base import RankerBase


@component
class FBCRanker(RankerBase):
    """Gives the final order, a calibrated score and the evidence. It works behind any retriever.

    The FBC network reads the few best candidates. ``LightRanker``'s work is done here unless one has run before.

    ```python
    related = FBCRanker().run(query=article, documents=candidates, top_k=5)["documents"]
    ```
    """

    _LAST_STAGE = "fbc"
