"""The final ranker."""

from haystack import component

from haystack_fbc.components._ranker_base import RankerBase


@component
class FBCRanker(RankerBase):
    """Reranks any retriever's documents by how well they belong with a whole query document.

    It scores all candidates with the signals, which are cheap measures such as shared words and names. The light
    matcher and then the FBC network rescore the best few. If a ``LightRanker`` ran before it, its work is reused. Each
    result gets a calibrated score, and evidence in ``meta["fbc_evidence"]``.

    ```python
    related = FBCRanker().run(query=article, documents=candidates, top_k=5)["documents"]
    ```
    """

    _LAST_STAGE = "fbc"
