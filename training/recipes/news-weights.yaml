# The last step to the shipped news checkpoint, which fits its weights. `make runs/news` names its data.
extends: weights
held_out: 0.25
# Its events are covered by many articles each. No network may train on it, since length gives its labels away.
held_out_sets: [news-events]
held_out_queries: 400
free_uses: 2
# This was chosen on dev.
same_story:
  reading:
    light: {depth: 24, most: 24, least: 5, min_score: 0.1}
    fbc: {depth: 10, most: 10, least: 3, min_score: 0.25}
notes: |
  It is for English news. It finds what a writer would link to, the same event, or the same running story.

  ## Figures

  The project's `docs/accuracy.md` has its figures, the peers and the method.

  ## Origin

  The recipe `news` trained an FBC with six layers, which is the teacher. Its lowest three were distilled at 160 tokens a
  pair, and run at 192. With the recipe `news-stories`, both networks then learnt running stories beside events, from
  `news-politics`, `news-local`, `news-stories` and `news-politics-stories`. The light matcher took 747 steps, and FBC
  1,988. The last run fitted all the weights again. The data below is of that run.

  ## Credit

  - `news-politics`: the articles of Baly et al. (EMNLP 2020; Apache-2.0), joined with the NeuS roundups (Lee et al.,
    NAACL 2022; MIT). AllSides' editors grouped the events.
  - `news-stories` and `news-politics-stories`: the same articles. Their stories are model-labelled, from headlines.
  - `news-local`: SemEval-2018 Task 5 (Postma, Ilievski and Vossen; no licence stated), labelled by the Gun Violence
    Archive.
  - `news-events`: ECB+ (Cybulska and Vossen, LREC 2014; CC BY 3.0 for the annotation), labelled by its authors. It served
    only to fit the weights.
  - The `links-` sets are archives whose own writers and editors made the links: the blogs of the Rust project (MIT or
    Apache-2.0), 18F (CC0), Digital.gov (public domain) and openSUSE (CC BY-SA 3.0), and the articles of Spotlight PA and
    Sports of Boston (both under copyright). They served only to fit the weights for `same-subject`.
  - The IDF table was counted on 5,000 other articles of Baly et al.

  The articles belong to their publishers. The checkpoint holds none of their text, only weights and counts of terms.

  ## Weaknesses

  - Its networks have seen only US politics and local reports of shootings, and its stories are all of US politics.
  - No network reads the candidates for `same-subject`.
  - Scores are calibrated for archives of a few thousand articles in which most have a partner.
  - Without dates, another event with the same people and places can score as high as the same event.
  - With dates, scores for the same event may run low where many articles cover one. The set that taught this has none.
  - For stories, the networks add nothing measurable to the signals, and scores run low in a story of many articles.
