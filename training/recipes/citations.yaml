# A checkpoint for finding papers to cite. Mine its data with --recipe citations.
extends: news
relation: citation
symmetric: false
held_out_queries: 1000
light:
  training: {title_only: 0.25, untitled: 0}
fbc:
  training: {title_only: 0.25, untitled: 0}
notes: It is for English papers, where a candidate is related if the query would cite it.
