# The shipped news checkpoint. `make runs/news` names its data, and its teacher as start_from.
extends: distil
held_out_queries: null
# These were chosen on dev.
logit_shift: -1.0
reading:
  light: {depth: 30, most: 24, least: 5, min_score: 0.001}
  fbc: {depth: 30, most: 10, least: 3, min_score: 0.01}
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
