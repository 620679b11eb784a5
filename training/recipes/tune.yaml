# Go on training both matching networks of a checkpoint, and then fit the weights.
extends: weights
held_out: 0.25
light:
  training: &ranking
    batch_size: 16
    backbone: frozen
    head_rate: 3.0e-4
    negatives: 3
    ranking_loss: 1.0
    pair_loss: 0.5
    signal_offset: 0.4
    title_only: 0.04
    untitled: 0.08
    choose_by: loss
    dev_examples: 200
fbc:
  training:
    <<: *ranking
    batch_size: 4
    backbone: low_rank
    rank: 8
    backbone_rate: 2.0e-4
    encoder_dropout: false
