# The shipped checkpoint for finding papers to cite. `make runs/citations` names its data.
extends: news
relation: citation
symmetric: false
held_out: 0.2
logit_shift: 0
held_out_queries: 600
# A paper far down the list is cited for reasons that no abstract gives, so the networks learn from the top alone.
light:
  training: {epochs: 2, draw_from: 30, negatives: 4, signal_offset: 0.8, title_only: 0.1, untitled: 0, dev_examples: 600}
fbc:
  network: {max_tokens: 160}
  training:
    epochs: 1
    max_steps: 600
    batch_size: 6
    draw_from: 15
    negatives: 2
    signal_offset: 0.8
    title_only: 0.1
    untitled: 0
    dev_examples: 100
notes: |
  It is for English papers, where the query is a title and abstract, or a draft, and would cite the result.

  ## Figures

  nDCG@10 on the test queries is 39.2 on `papers-ml` and 44.8 on `papers-physics`. Without references in the library, it
  is 33.2 and 38.0. The project's `docs/accuracy.md` has the peers and the method.

  ## Credit

  - `papers-ml`: arXiv abstracts and bibliographies, as gathered in `tecnarayan/cs768-2025-assignment`.
    `papers-ml-thin` is the same with half the abstracts removed.
  - `papers-physics`: the KDD Cup 2003 abstracts, and SNAP's cit-HepTh graph.

  The labels are the citations that the papers' authors made. Neither source states a licence. The checkpoint holds none
  of their text, only weights and counts of terms.

  ## Weaknesses

  - It has seen only machine learning and high-energy theory.
  - Without references in the library, it misses what is cited for a tool or a data set that the query does not name.
  - With them, it favours papers that are already much cited.
  - It learnt from abstracts. No labelled set has tested it on a draft's paragraphs.
  - The networks add nothing measurable to the signals on `papers-physics`, so `--fast` serves as well there.
