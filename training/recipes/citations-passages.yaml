# The third step towards the shipped citations checkpoint. `make runs/citations-passages` names its data.
start_from: citations
signals: true
held_out: 0.15
# The last step fits the weights again.
held_out_queries: 40
signal_queries: 1500
light:
  training: &training
    epochs: 2
    batch_size: 16
    backbone: frozen
    head_rate: 5.0e-4
    draw_from: 20
    negatives: 4
    ranking_loss: 1.0
    pair_loss: 0.3
    signal_offset: 0.7
    title_only: 0.15
    choose_by: loss
    dev_examples: 400
fbc:
  training:
    <<: *training
    epochs: 1
    batch_size: 8
    backbone: low_rank
    rank: 20
    backbone_rate: 5.0e-4
    warmup: 0.04
    encoder_dropout: false
    draw_from: 12
    negatives: 2
    dev_examples: 96
