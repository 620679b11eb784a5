# Adds the weights for similar and same-issue to a finished checkpoint. `make runs/news-finds` names its data.
extends: weights
signal_queries: 200
# No network reads a list for these finds.
held_out_queries: 0
