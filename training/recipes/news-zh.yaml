# The shipped checkpoint for Chinese news. `make runs/news-zh` names its data.
extends: news
backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
revision: e8f8c211226b894fcb81acc59f3b34ba3efd5f42
held_out: 0
logit_shift: 0
dates_from: news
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
  It is for Chinese news, where two texts are related if they cover the same event.

  ## Figures

  Its F1 on the test pairs of `pairs-sohu` is 64.7 at the best threshold. **Use a threshold of 0.45**, which was chosen on
  dev and gives 59.0 on test. The project's `docs/accuracy.md` has the peers and the method.

  ## Credit

  `pairs-sohu` comes from Sohu's 2021 text matching contest, by way of `showerhhh/SouHuCompetition`. The organisers
  labelled it, and state no licence. The checkpoint holds none of its text, only weights and counts of terms.

  ## Weaknesses

  - It learnt from short pairs. Among long articles on one topic, TF-IDF finds an article's other half more often.
  - The pairs have no dates and no titles. The weights for dates are those of `news`, and are untested in Chinese.
  - It has no light matcher, and no signals from the list.
  - A text may occur in both train and test, in different pairs.
