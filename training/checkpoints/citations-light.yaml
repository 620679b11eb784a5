# Adds the light matcher to citations, and weighs both networks. `make runs/citations-light` names its data.
start_from: citations
signals: true
signal_queries: 0
held_out: 0.15
held_out_queries: 100
roles:
  library-archaeology: weights
  library-chemistry: weights
  library-economics: weights
  library-geodynamics: weights
  library-neuroimaging: weights
  library-statistics: weights
  library-conversation: networks
  library-global-health: networks
  library-proteomics: networks
reading:
  light: {depth: 30, most: 20, least: 1, average: 12}
  fbc: {depth: 10, most: 7, least: 1, average: 2}
light:
  network: {token_states: true, max_tokens: 64, width: 64}
  training:
    epochs: 3
    batch_size: 16
    backbone: frozen
    head_rate: 1.0e-3
    negatives: 5
    draw_from: 30
    ranking_loss: 1.0
    pair_loss: 0
    signal_offset: 0.7
