# Gives citations its weights for a whole paper as the query. `make runs/citations-papers` names its data.
start_from: citations
signals: true
whole_papers: true
signal_queries: 1200
# The same share as the networks were kept from.
held_out: 0.15
held_out_queries: 200
