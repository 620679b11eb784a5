# The light matcher as published. Its own backbone is hfl/chinese-bert-wwm-ext, which has the same shape as this one.
backbone: google-bert/bert-base-chinese
symmetric: false
digest: {language: zh, entities: rules, strategy: truncate}
light:
  network: {max_tokens: 32, width: 384, dropout: 0.2}
  training:
    epochs: 20
    batch_size: 128
    backbone: full
    backbone_rate: 2.0e-5
    head_rate: 1.0e-3
    warmup: 0
    decay: 1
