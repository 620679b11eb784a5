extends: weights
held_out: 0.25
held_out_queries: null
