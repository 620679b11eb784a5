# Weighs the networks of news for every find. `make runs/news-close-calls` names its data.
extends: weights
signal_queries: 0
held_out: 0.25
held_out_queries: 150
reading:
  light: {depth: 10, most: 8, least: 1, average: 4}
  fbc: {depth: 10, most: 7, least: 1, average: 2.5}
# The networks have seen none of these.
roles:
  news-events: weights
  links-spotlight-pa: weights
  duplicates-xamarin: weights
  duplicates-english: weights
  tags-based-cooking: weights
  tags-chan-books: weights
  seealso-suttas: weights
