"""The fast ranker."""

from haystack import component

from haystack_fbc.components._ranker_base import RankerBase


@component
class LightRanker(RankerBase):
    """Reranks documents as ``FBCRanker`` does, but stops before the FBC network, which makes it faster.

    It scores all candidates with the signals, and rescores the best of them with the light matcher.

    ```python
    related = LightRanker().run(query=article, documents=candidates, top_k=5)["documents"]
    ```
    """

    _LAST_STAGE = "light"
