# The shipped checkpoint for finding papers to cite. `make runs/citations` names its data.
extends: citations
# These are like an author's own library, which holds much that she does not cite.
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
# In these nearly every item is cited, which would mislead the weights.
network_sets:
  - library-arabic-studies
  - library-conversation
  - library-ecology
  - library-global-health
  - library-history-of-phonology
  - library-intellectual-history
  - library-language-teaching
  - library-medicine
  - library-microbiology
  - library-plant-biology
  - library-proteomics
  - library-translation
held_out_queries: 70
signal_queries: 400
least_gain:
  to-cite: {light: 0.05, fbc: 0.2}
light:
  training: {epochs: 2, max_steps: 900, dev_examples: 100}
fbc:
  training: {epochs: 2, max_steps: 1000}
notes: |
  It is for English papers. The query is a title and abstract, a draft, or a part of a draft, and would cite the result.

  ## Figures

  The project's `docs/accuracy.md` has its figures, the peers and the method.

  ## Credit

  - The tower is `ibm-granite/granite-embedding-small-english-r2` (Apache-2.0), untuned.
  - `passages-acl`: the ACL Anthology Network (Radev et al.).
  - `papers-ml`: arXiv abstracts and bibliographies, as gathered in `tecnarayan/cs768-2025-assignment`.
  - The `library-` sets are real manuscripts with their libraries. The networks learnt from the articles of eLife (CC BY
    or CC0), the books of Language Science Press and `jessegmeyerlab/proteomics-tutorial` (CC BY 4.0).
  - The others served only to fit the weights. They are from
    `alexlyttle/thesis` and `lcreteig/thesis` (CC BY 4.0), `juseg`'s articles and `Envirometrix/PredictiveSoilMapping`
    (CC BY-SA), `alchemistry/alchemical-best-practices`, `lukassnoek/thesis`, `geodynamics/aspect`, `bbartholdy/endgame`,
    `QuantEcon/lecture-python.myst` and `haziqj/phd-thesis`.

  The labels are the citations that the papers' authors made. The first two sources state no licence. The checkpoint
  holds none of their text, only weights and counts of terms.

  ## Weaknesses

  - Its networks have seen the life sciences, linguistics and machine learning, and no physical science.
  - Without references in the library, it misses what is cited for a tool or a data set that the query does not name.
  - With them, it favours papers that are already much cited.
