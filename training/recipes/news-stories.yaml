# The shipped news checkpoint. Both networks of news-distilled learn running stories too. `make runs/news` names its data.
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
# These were chosen on dev.
logit_shift: -1.0
same_story:
  logit_shift: -0.9
  reading:
    light: {depth: 30, most: 24, least: 5, min_score: 0.001}
    fbc: {depth: 30, most: 10, least: 3, min_score: 0.01}
notes: |
  It is for English news. It finds the same event, or with `find="same-story"` the same running story. The project's
  `docs/accuracy.md` has its figures, the peers and the method.

  ## Origin

  The recipe `news` trained an FBC with six layers, which is the teacher. Its lowest three were distilled at 160 tokens a
  pair, and run at 192. Both networks then learnt running stories beside events. The data and steps below are of that run.

  ## Credit

  - `news-politics`: the articles of Baly et al. (EMNLP 2020; Apache-2.0), joined with the NeuS roundups (Lee et al.,
    NAACL 2022; MIT). AllSides' editors grouped the events.
  - `news-stories` and `news-politics-stories`: the same articles. Their stories are model-labelled, from headlines.
  - `news-local`: SemEval-2018 Task 5 (Postma, Ilievski and Vossen; no licence stated), labelled by the Gun Violence
    Archive.
  - The IDF table was counted on 5,000 other articles of Baly et al.

  The articles belong to their publishers. The checkpoint holds none of their text, only weights and counts of terms.

  ## Weaknesses

  - It has seen only US politics and local reports of shootings, and its stories are all of US politics.
  - Its events hold few articles, so scores for the same event run low where many articles cover one.
  - Scores are calibrated for archives of a few thousand articles in which most have a partner.
  - Without dates, another event with the same people and places can score as high as the same event. `LightRanker`
    alone may even put it first.
