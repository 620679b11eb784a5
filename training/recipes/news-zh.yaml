# The shipped checkpoint for Chinese news. `make runs/news-zh` names its data.
extends: news
backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
revision: e8f8c211226b894fcb81acc59f3b34ba3efd5f42
held_out: 0
free_uses: 2
# The adjustments were chosen on the dev split of news-stories-zh, and on the halves of its articles.
lists_from:
  checkpoint: news-multilingual
  same_event: {added: {words: 40, characters: 20, fbc: 0.5}, scale: 0.35, shift: -5.6}
  same_story: {added: {words: 20}, scale: 0.5, shift: 2.5}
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
notes: |
  It is for Chinese news. It finds the same event, or with `find="same-story"` the same running story.

  ## Figures

  The project's `docs/accuracy.md` has its figures, the peers and the method. For two short texts with no list around them,
  **use a threshold of 0.32**, which was chosen on dev.

  ## Credit

  `pairs-sohu` comes from Sohu's 2021 text matching contest, by way of `showerhhh/SouHuCompetition`. The organisers
  labelled it, and state no licence. The checkpoint holds none of its text, only weights and counts of terms.

  The weights for lists and for stories are those of `news-multilingual`, whose card credits its data. The eight settings
  that adjust them were chosen on the dev split of `news-stories-zh`, which is DTELS (Zhang et al., NAACL 2025;
  CC BY-NC-SA 4.0).

  ## Weaknesses

  - No labelled Chinese set has tested it on the same event among long articles. Its scores there follow the English scale.
  - Among long articles on one topic, TF-IDF finds an article's other half a little more often.
  - The pairs have no dates and no titles. The weights for dates were learnt in English.
  - It has no light matcher, and FBC has little say in a list.
  - A text may occur in both train and test, in different pairs.
