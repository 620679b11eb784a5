# Goes on training the FBC of news, and weighs both networks for every find. `make runs/news-fbc` names its data.
extends: weights
signal_queries: 0
held_out: 0.25
held_out_queries: 300
reading:
  light: {depth: 10, most: 8, least: 1, average: 4}
  fbc: {depth: 10, most: 7, least: 1, average: 2.5}
# No network learns from these.
roles:
  news-events: weights
  links-spotlight-pa: weights
  tags-based-cooking: weights
  tags-chan-books: weights
  seealso-suttas: weights
fbc:
  network: {max_tokens: 128}
  training:
    epochs: 7
    # 140,800 pairs, after the 35,200 of the first run.
    max_steps: 4400
    batch_size: 8
    backbone: low_rank
    rank: 32
    frozen_layers: 2
    backbone_rate: 8.0e-4
    head_rate: 5.0e-4
    warmup: 0.03
    r_drop: 4
    negatives: 3
    ranking_loss: 1.0
    pair_loss: 0.5
    signal_offset: 0.6
    title_only: 0.04
    untitled: 0.08
    # The loss on dev rises as the logits grow, while their order keeps improving. The weights set their scale anew.
    choose_by: null
    # With all of its change, it takes two unrelated reports from one town for one event.
    kept_share: 0.5
    dev_examples: 400
