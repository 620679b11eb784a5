# FBC for labelled pairs in Chinese, from the backbone. The shipped checkpoint extends it.
extends: news
backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
revision: e8f8c211226b894fcb81acc59f3b34ba3efd5f42
held_out: 0
digest: {language: zh}
# It would hold a third copy of the backbone's 250,000 word embeddings, 380 MB.
light: null
fbc:
  network: {max_tokens: 160}
  training:
    batch_size: 16
    backbone_rate: 6.0e-4
    ranking_loss: 0
    pair_loss: 1.0
    signal_offset: 0.5
    easy_pairs: 0.08
    dev_examples: null
