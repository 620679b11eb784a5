# As tune, and the first stage's tower as well. An index moves to the result with index --rebuild.
extends: tune
tower:
  training:
    batch_size: 16
    backbone: low_rank
    rank: 8
    backbone_rate: 2.0e-4
    encoder_dropout: false
    negatives: 1
    choose_by: loss
    dev_examples: 320
