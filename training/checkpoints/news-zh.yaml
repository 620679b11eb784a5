# The shipped checkpoint for Chinese news. `make runs/news-zh` names its data.
extends: news-zh
# No labelled Chinese lists may be trained on, so the weights for lists are fitted in other languages.
roles:
  news-languages: weights
  news-translated: weights
  news-politics: weights
  news-stories: weights
  links-rust: weights
  links-18f: weights
  links-opensuse: weights
  news-stories-zh: calibration
held_out_queries: 0
signal_queries: 400
fbc:
  training: {max_steps: 300, dev_examples: 300}
notes: |
  It is for Chinese news. It finds what a writer would link to, the same event, or the same running story.
  It also finds similar documents, and the same issue among tickets or questions.

  ## Figures

  The project's `docs/accuracy.md` has its figures, the peers and the method. It also gives the threshold for two short
  texts with no list around them.

  ## Credit

  `pairs-sohu` comes from Sohu's 2021 text matching contest, by way of `showerhhh/SouHuCompetition`. The organisers
  labelled it, and state no licence. The checkpoint holds none of its text, only weights and counts of terms.

  The weights for lists were fitted on sets in other languages, which the card of `news-multilingual` credits. The scores
  for stories were calibrated on the dev split of `news-stories-zh`, which is DTELS (Zhang et al., NAACL 2025;
  CC BY-NC-SA 4.0). That changes no order. The weights for `similar` and `same-issue` were fitted on the same sets as those
  of `news-multilingual`.

  ## Weaknesses

  - No labelled Chinese set has tested it on the same event among long articles. Its scores there follow the English scale.
  - Among long articles on one topic, TF-IDF finds an article's other half a little more often.
  - The pairs have no dates and no titles. The weights for dates and links were learnt in English.
  - `similar` and `same-issue` were learnt in other languages, and no labelled Chinese set has tested them.
  - It has no light matcher, and FBC reads only candidates that are too few to make a list.
  - A text may occur in both train and test, in different pairs.
