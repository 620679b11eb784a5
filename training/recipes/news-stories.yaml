# Both networks of news-distilled learn running stories too. `make runs/news-stories` names its data.
extends: distil
held_out_queries: null
light:
  training:
    epochs: 3
    batch_size: 16
    backbone: frozen
    head_rate: 5.0e-4
    negatives: 5
    ranking_loss: 1.0
    pair_loss: 0.5
    teacher_loss: 0.1
    signal_offset: 0.3
    title_only: 0.04
    untitled: 0.08
    choose_by: loss
fbc:
  training: {epochs: 2, backbone_rate: 4.0e-4, head_rate: 5.0e-4, dev_examples: 400}
