# Both networks for finding papers to cite, from the backbone. The shipped checkpoint extends it.
extends: news
backbone: cross-encoder/ms-marco-MiniLM-L6-v2
revision: 233902d25c440f23af6f7d6e94d2946bac0bee0a
relation: citation
symmetric: false
tower:
  encoder: ibm-granite/granite-embedding-small-english-r2
  revision: 2ab6fa8ea2d674564defd37171ae19079b864b33
  max_tokens: 192
held_out: 0.15
reading:
  light: {depth: 30, most: 20, least: 1, average: 12}
  fbc: {average: 2}
# A paper far down the list is cited for reasons that no abstract gives, so the networks learn from the top alone.
light:
  network: {token_states: true}
  training: &from_the_top {draw_from: 30, signal_offset: 0.7, pair_loss: 0.2, title_only: 0.1, untitled: 0}
fbc:
  network: {max_tokens: 128}
  training:
    <<: *from_the_top
    epochs: 1
    batch_size: 8
    backbone_rate: 3.0e-4
    head_rate: 3.0e-4
    dev_examples: 100
