# The weights of the shipped checkpoint for Chinese news. `make runs/news-zh` names its data.
start_from: news-zh
signals: true
# No labelled Chinese lists may be trained on, so those weights are the multilingual ones.
scorers_from: news-multilingual
calibration_sets: [news-stories-zh]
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
