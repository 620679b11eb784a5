# The shipped checkpoint for news in any language. `make runs/news-multilingual` names its data.
extends: news-multilingual
# Each event of news-events has eleven articles, which is far more than most archives have.
roles:
  news-languages: calibration
  news-translated: calibration
  news-politics: calibration
  news-local: calibration
notes: |
  It is for news in any language, or in many. It finds what a writer would link to, the same event, or the same running
  story, within a language and across languages. It has no network but the tower, which is the backbone as it comes.
  It also finds similar documents, and the same issue among tickets or questions.

  ## Figures

  The project's `docs/accuracy.md` has its figures, the peers and the method. `docs/languages.md` says which languages
  were measured.

  ## Credit

  - `news-languages`, and its pairs: SemEval-2022 Task 8 (Chen et al.), labelled by its annotators, with the texts that
    `sebastiendufour1972/BL.Research-at-SemEval-2022-Task-8` gathered. It states no licence.
  - `news-translated`: NTREX-128 (Federmann, Kocmi and Xin, 2022; CC BY-SA 4.0), made by its translators.
  - `news-politics`: the articles of Baly et al. (EMNLP 2020; Apache-2.0), joined with the NeuS roundups (Lee et al.,
    NAACL 2022; MIT). AllSides' editors grouped the events.
  - `news-stories` and `news-politics-stories`: the same articles. Their stories are model-labelled, from headlines.
  - `news-local`: SemEval-2018 Task 5 (Postma, Ilievski and Vossen; no licence stated), labelled by the Gun Violence
    Archive.
  - The `links-` sets are archives whose own writers made the links: the blogs of the Rust project (MIT or Apache-2.0),
    18F (CC0) and openSUSE (CC BY-SA 3.0).
  - `news-events`: ECB+ (Cybulska and Vossen, LREC 2014; CC BY 3.0 for the annotation), labelled by its authors.
  - The weights for `similar` and `same-issue` were fitted on other sets, from which no network learnt. For `similar`, the
    labels are the authors' own tags or "see also" lists: `LukeSmithxyz/based.cooking` (public domain),
    `alexwlchan/books.alexwlchan.net` (MIT), `sandordargo/sandordargo.github.io` (CC BY 4.0), `w3c/wcag` (W3C Document
    License), `alexgenaud/AccessToInsight` (mostly CC BY-NC 4.0), and `efung/gnufmuffin.com` and `ploeh/ploeh.github.com`
    (both under copyright). Two more sites are in Spanish and Russian: `oneeyedman/amiloquemegustaescocinar`
    (CC BY-NC-ND) and `doka-guide/content` (CC BY-NC-SA 4.0).
  - For `same-issue`, each site's users marked the duplicates: `xamarin/bugzilla-archives` (no licence stated),
    `tidev/jira-archive` (Apache-2.0), and Stack Exchange's sites on English and on cooking (CC BY-SA), by way of
    `Delaminer/eecs487-finalproject` and `Anurags2111/Kaggle-Transfer-Learning-on-Stack-Exchange-Tags`.

  The articles belong to their publishers. The checkpoint holds none of their text, only weights and counts of terms.

  ## Weaknesses

  - Within a language and without dates, it orders a list only a little better than TF-IDF.
  - It has seen translations, but no two independent reports of one event in different languages.
  - Where many undated articles cover one event, its scores run low.
  - Dates, links and running stories were learnt in English alone. On Chinese stories its scores run low.
  - `same-issue` was learnt in English alone, and has been measured in no other language.
  - On English news, `news` is more accurate.
