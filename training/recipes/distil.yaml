# Make a checkpoint's FBC cheaper: keep its lowest layers, and learn the logits that it gave.
extends: weights
held_out: 0.25
fbc:
  network: {layers: 3}
  training:
    epochs: 2
    batch_size: 4
    backbone: low_rank
    rank: 16
    backbone_rate: 6.0e-4
    head_rate: 1.0e-3
    warmup: 0.03
    encoder_dropout: false
    negatives: 3
    ranking_loss: 1.0
    pair_loss: 0.5
    teacher_loss: 0.15
    signal_offset: 0.4
    title_only: 0.04
    untitled: 0.08
    choose_by: loss
    dev_examples: 200
