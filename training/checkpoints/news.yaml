# The shipped checkpoint for English news. `make runs/news` names its data.
extends: news
roles:
  # Length gives its labels away.
  news-events: weights
  # Their licences allow no network.
  links-spotlight-pa: weights
  links-boston-sports: weights
held_out_queries: 150
signal_queries: 500
light:
  training: {epochs: 4, max_steps: 900, dev_examples: 400}
fbc:
  network: {layers: 3}
  training: {epochs: 2, max_steps: 2200, backbone_rate: 6.0e-4, dev_examples: 100}
notes: |
  It is for English news. It finds what a writer would link to, the same event, or the same running story.
  It also finds similar documents, and the same issue among tickets or questions.

  ## Figures

  The project's `docs/accuracy.md` has its figures, the peers and the method.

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
    Sports of Boston (both under copyright). The last two served only to fit the weights for `same-subject`.
  - The weights for `similar` and `same-issue` were fitted on other sets. For `similar`, from which no network learnt, the
    labels are the authors' own tags or "see also" lists: `LukeSmithxyz/based.cooking` (public domain),
    `alexwlchan/books.alexwlchan.net` (MIT), `sandordargo/sandordargo.github.io` (CC BY 4.0), `w3c/wcag` (W3C Document
    License), `alexgenaud/AccessToInsight` (mostly CC BY-NC 4.0), and `efung/gnufmuffin.com` and `ploeh/ploeh.github.com`
    (both under copyright).
  - For `same-issue`, each site's users marked the duplicates: `xamarin/bugzilla-archives` (no licence stated),
    `tidev/jira-archive` (Apache-2.0), and Stack Exchange's sites on English and on cooking (CC BY-SA), by way of
    `Delaminer/eecs487-finalproject` and `Anurags2111/Kaggle-Transfer-Learning-on-Stack-Exchange-Tags`. FBC also
    learnt from the first tracker and the site on English.
  - The IDF table was counted on 5,000 other articles of Baly et al.

  The articles belong to their publishers. The checkpoint holds none of their text, only weights and counts of terms.

  ## Weaknesses

  - Its networks have seen events only of US politics and of local shootings, and stories only of US politics. On other
    events, FBC has shown no gain.
  - FBC has trained on one bug tracker and one site of questions, and gains nothing on others. The light matcher has
    seen no tickets or questions, and neither network has seen evergreen pages.
  - Scores are calibrated for archives of a few thousand articles in which most have a partner.
  - Without dates, another event with the same people and places can score as high as the same event.
  - With dates, scores for the same event may run low where many articles cover one. The set that taught this has none.
  - Scores run low in a story of many articles.
  - `same-issue` learnt its weight for dates on bug trackers alone. Among questions, an old duplicate may be ranked too low.
