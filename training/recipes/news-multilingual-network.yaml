# The first step towards the shipped checkpoints news-multilingual and news-zh: the FBC that they share.
# `make runs/news-multilingual-network` names its data.
backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
revision: e8f8c211226b894fcb81acc59f3b34ba3efd5f42
signals: true
held_out: 0.25
# The next step fits the weights again.
held_out_queries: 40
signal_queries: 800
digest: {language: auto, entities: rules}
tower: {max_tokens: 128}
# There is no light matcher. It would hold a third copy of the backbone's 250,000 word embeddings, 380 MB.
fbc:
  network: {max_tokens: 192, overlap: true}
  training:
    epochs: 3
    batch_size: 24
    backbone: low_rank
    rank: 16
    backbone_rate: 6.0e-4
    head_rate: 1.0e-3
    warmup: 0.05
    encoder_dropout: false
    negatives: 3
    ranking_loss: 1.0
    pair_loss: 1.0
    signal_offset: 0.3
    easy_pairs: 0.3
    title_only: 0.04
    untitled: 0.08
    choose_by: loss
    dev_examples: 1000
