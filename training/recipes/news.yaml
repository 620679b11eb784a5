# Both networks for English news, from the backbone. The shipped checkpoint extends it.
backbone: sentence-transformers/all-MiniLM-L6-v2
revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
signals: true
held_out: 0.25
free_uses: 2
digest: {language: en, entities: rules}
tower: {max_tokens: 128}
reading:
  light: {depth: 10, most: 8, least: 1, average: 4}
  fbc: {depth: 10, most: 7, least: 1, average: 2.5}
light:
  network: {max_tokens: 64, width: 64, layers: 0, narrow: true, rarity: true, keywords: true}
  training:
    epochs: 3
    batch_size: 16
    backbone: frozen
    head_rate: 1.0e-3
    negatives: 5
    ranking_loss: 1.0
    pair_loss: 0.5
    signal_offset: 0.3
    title_only: 0.04
    untitled: 0.08
    choose_by: loss
fbc:
  network: {max_tokens: 192, overlap: true}
  training:
    epochs: 2
    batch_size: 4
    backbone: low_rank
    rank: 16
    backbone_rate: 4.0e-4
    head_rate: 1.0e-3
    warmup: 0.05
    encoder_dropout: false
    negatives: 3
    ranking_loss: 1.0
    pair_loss: 0.5
    signal_offset: 0.4
    title_only: 0.04
    untitled: 0.08
    choose_by: loss
    dev_examples: 200
