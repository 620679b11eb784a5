# The last step to the shipped citations checkpoint, which fits its weights. `make runs/citations` names its data.
start_from: citations
signals: true
held_out: 0.15
held_out_only: true
# They were made from held-out drafts alone.
held_out_sets: [review-train-1, review-train-2, review-train-3, review-train-4]
free_uses: 2
# The untuned tower, which made the vectors of older libraries.
earlier_towers: [37231390b1cba678]
signal_queries: 8000
held_out_queries: 1600
signals_as_one: true
