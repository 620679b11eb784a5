# The shipped checkpoint for finding papers to cite. `make runs/citations` names its data.
extends: citations
roles:
  # These are like an author's own library, which holds much that she does not cite.
  library-archaeology: weights
  library-asteroseismology: weights
  library-chemistry: weights
  library-cognitive-neuroscience: weights
  library-economics: weights
  library-geodynamics: weights
  library-glaciology: weights
  library-neuroimaging: weights
  library-soil-science: weights
  library-statistics: weights
  # In these nearly every item is cited, which would mislead the weights.
  library-arabic-studies: networks
  library-conversation: networks
  library-ecology: networks
  library-global-health: networks
  library-history-of-phonology: networks
  library-intellectual-history: networks
  library-language-teaching: networks
  library-medicine: networks
  library-microbiology: networks
  library-plant-biology: networks
  library-proteomics: networks
  library-translation: networks
held_out_queries: 70
signal_queries: 400
light: null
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
