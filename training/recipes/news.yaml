# The shipped news checkpoint. `make runs/news` names its data.
backbone: sentence-transformers/all-MiniLM-L6-v2
revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
signals: true
held_out: 0.25
# Chosen on dev: unshifted scores run high on news-politics, and too many articles with no partner get one at 0.5.
logit_shift: -1.0
digest: {language: en, entities: rules}
tower: {max_tokens: 128}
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
notes: |
  It is for English news, where two articles are related if they cover the same event.

  ## Figures

  nDCG@10 on the test queries of `news-politics` is 94.0, or 89.5 without dates. On `news-local` it is 94.5, or 92.1.
  The project's `docs/accuracy.md` has the peers and the method.

  ## Credit

  - `news-politics`: the articles of Baly et al. (EMNLP 2020; Apache-2.0), joined with the NeuS roundups (Lee et al.,
    NAACL 2022; MIT). AllSides' editors grouped the events.
  - `news-local`: SemEval-2018 Task 5 (Postma, Ilievski and Vossen; no licence stated), labelled by the Gun Violence
    Archive.
  - The IDF table was counted on 5,000 other articles of Baly et al.

  The articles belong to their publishers. The checkpoint holds none of their text, only weights and counts of terms.

  ## Weaknesses

  - It has seen only US politics and local reports of shootings.
  - Its events hold few articles and last a few days, so it is cautious about late follow-ups and very large stories.
    Such a story fills the list, but most of its articles may score under 0.2.
  - Scores are calibrated for archives of a few thousand articles in which most have a partner. In a small one they run
    high.
  - Without dates, another event with the same people and places can score as high as the same event. `LightRanker`
    alone may even put it first.
