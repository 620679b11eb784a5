# FBC as published, for English. The paper gives no value for r_drop, warmup, decay, max_tokens or max_words.
backbone: google-bert/bert-base-uncased
symmetric: false
digest: {language: en, strategy: entities, max_words: 160}
fbc:
  network: {max_tokens: 512}
  training:
    epochs: 10
    batch_size: 8
    backbone: full
    backbone_rate: 1.0e-5
    head_rate: 1.0e-5
    warmup: 0.1
    decay: 0.1
    r_drop: 1.0
