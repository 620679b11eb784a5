# The first step towards the shipped citations checkpoint: its three networks. `make runs/citations-networks` names its data.
backbone: sentence-transformers/all-MiniLM-L6-v2
revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
relation: citation
symmetric: false
digest: {language: en, entities: rules}
held_out: 0.15
# The next step fits the weights again, with the signals.
held_out_queries: 40
tower:
  max_tokens: 160
  training: &training
    epochs: 5
    batch_size: 96
    backbone: low_rank
    rank: 40
    backbone_rate: 1.0e-3
    warmup: 0.05
    negatives: 1
    draw_from: 100
    title_only: 0.25
    choose_by: loss
    dev_examples: 1500
light:
  network: {max_tokens: 64, width: 64, layers: 0, narrow: true, rarity: true, keywords: true}
  training:
    <<: *training
    epochs: 3
    batch_size: 32
    backbone: frozen
    head_rate: 1.0e-3
    negatives: 5
    draw_from: 50
    ranking_loss: 1.0
    pair_loss: 0.3
fbc:
  network: {max_tokens: 256, overlap: true}
  training:
    <<: *training
    epochs: 3
    batch_size: 24
    rank: 24
    backbone_rate: 6.0e-4
    head_rate: 1.0e-3
    encoder_dropout: false
    negatives: 5
    draw_from: 50
    ranking_loss: 1.0
    pair_loss: 0.3
