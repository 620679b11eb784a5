# The weights of the shipped checkpoint for Chinese news. `make runs/news-zh` names its data.
start_from: news-zh
signals: true
# No labelled Chinese lists may be trained on, so those weights are the multilingual ones.
scorers_from: news-multilingual
calibration_sets: [news-stories-zh]
notes: |
  It is for Chinese news. It finds what a writer would link to, the same event, or the same running story.

  ## Figures

  The project's `docs/accuracy.md` has its figures, the peers and the method. It also gives the threshold for two short
  texts with no list around them.

  ## Credit

  `pairs-sohu` comes from Sohu's 2021 text matching contest, by way of `showerhhh/SouHuCompetition`. The organisers
  labelled it, and state no licence. The checkpoint holds none of its text, only weights and counts of terms.

  The weights for lists are those of `news-multilingual`, whose card credits its data. The scores for stories were
  calibrated on the dev split of `news-stories-zh`, which is DTELS (Zhang et al., NAACL 2025; CC BY-NC-SA 4.0). That
  changes no order.

  ## Weaknesses

  - No labelled Chinese set has tested it on the same event among long articles. Its scores there follow the English scale.
  - Among long articles on one topic, TF-IDF finds an article's other half a little more often.
  - The pairs have no dates and no titles. The weights for dates and links were learnt in English.
  - It has no light matcher, and FBC reads only candidates that are too few to make a list.
  - A text may occur in both train and test, in different pairs.
