# The second step towards the shipped citations checkpoint. `make runs/citations-tower` names its data.
start_from: citations
signals: true
held_out: 0.15
# The last step fits the weights again.
held_out_queries: 40
tower:
  max_tokens: 160
  training:
    batch_size: 32
    backbone: low_rank
    rank: 40
    backbone_rate: 7.0e-4
    warmup: 0.05
    encoder_dropout: false
    negatives: 1
    draw_from: 100
    title_only: 0.25
    choose_by: loss
    dev_examples: 128
