# The last step to the shipped citations checkpoint, which gives it its tower and fits its weights.
# `make runs/citations` names its data.
start_from: citations
signals: true
tower:
  encoder: ibm-granite/granite-embedding-small-english-r2
  revision: 2ab6fa8ea2d674564defd37171ae19079b864b33
held_out: 0.15
held_out_sets:
  - library-archaeology
  - library-asteroseismology
  - library-chemistry
  - library-cognitive-neuroscience
  - library-economics
  - library-geodynamics
  - library-glaciology
  - library-neuroimaging
  - library-soil-science
  - library-statistics
held_out_queries: 50
free_uses: 2
notes: |
  It is for English papers. The query is a title and abstract, a draft, or a part of a draft, and would cite the result.

  ## Figures

  The project's `docs/accuracy.md` has its figures, the peers and the method.

  ## Origin

  The tower is `ibm-granite/granite-embedding-small-english-r2` (Apache-2.0), untuned. The recipe `citations` trained both
  networks on abstracts. With `citations-passages`, on 14,200 queries of `passages-acl`, `papers-ml` and `papers-physics`,
  the light matcher then took 1,666 steps and FBC 1,560. The last run fitted all the weights. The data below is of that run.

  ## Credit

  - `passages-acl`: the ACL Anthology Network (Radev et al.).
  - `papers-ml`: arXiv abstracts and bibliographies, as gathered in `tecnarayan/cs768-2025-assignment`.
  - `papers-physics`: the KDD Cup 2003 abstracts, and SNAP's cit-HepTh graph.
  - The `library-` sets are real manuscripts with their libraries, and served only to fit the weights. They are from
    `alexlyttle/thesis` and `lcreteig/thesis` (CC BY 4.0), `juseg`'s articles and `Envirometrix/PredictiveSoilMapping`
    (CC BY-SA), `alchemistry/alchemical-best-practices`, `lukassnoek/thesis`, `geodynamics/aspect`, `bbartholdy/endgame`,
    `QuantEcon/lecture-python.myst` and `haziqj/phd-thesis`.

  The labels are the citations that the papers' authors made. The first three sources state no licence. The checkpoint
  holds none of their text, only weights and counts of terms.

  ## Weaknesses

  - Its networks have seen only language processing, machine learning and high-energy theory.
  - Without references in the library, it misses what is cited for a tool or a data set that the query does not name.
  - With them, it favours papers that are already much cited.
  - Its weights were fitted on abstracts and paragraphs, and not on single sentences.
