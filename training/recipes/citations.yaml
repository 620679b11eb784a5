# The first step towards the shipped checkpoint for finding papers to cite. `make runs/citations-abstracts` names its data.
extends: news
relation: citation
symmetric: false
held_out: 0.2
held_out_queries: 600
# A paper far down the list is cited for reasons that no abstract gives, so the networks learn from the top alone.
light:
  training: {epochs: 2, draw_from: 30, negatives: 4, signal_offset: 0.8, title_only: 0.1, untitled: 0, dev_examples: 600}
fbc:
  network: {max_tokens: 160}
  training:
    epochs: 1
    max_steps: 600
    batch_size: 6
    draw_from: 15
    negatives: 2
    signal_offset: 0.8
    title_only: 0.1
    untitled: 0
    dev_examples: 100
