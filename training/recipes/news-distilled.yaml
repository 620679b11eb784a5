# The second step towards the shipped news checkpoint. `make runs/news-distilled` names its data and its teacher.
extends: distil
held_out_queries: null
# These were chosen on dev.
reading:
  light: {depth: 30, most: 24, least: 5, min_score: 0.001}
  fbc: {depth: 30, most: 10, least: 3, min_score: 0.01}
