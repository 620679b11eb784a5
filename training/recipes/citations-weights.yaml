# The last step to the shipped citations checkpoint, which fits its weights. `make runs/citations` names its data.
start_from: citations
signals: true
held_out: 0.15
held_out_only: true
# They were made from held-out drafts alone.
held_out_sets: [review-train-1, review-train-2, review-train-3, review-train-4]
free_uses: 2
# The untuned tower, which made the vectors of older libraries.
earlier_towers: [37231390b1cba678]
signal_queries: 8000
held_out_queries: 1600
notes: |
  It is for English papers. The query is a title and abstract, a draft, or a part of a draft, and would cite the result.

  ## Figures

  The project's `docs/accuracy.md` has its figures, the peers and the method.

  ## Origin

  The recipe `citations` trained both networks on abstracts. With `citations-tower`, the tower then took 361 steps on
  `passages-acl`, `papers-ml` and `papers-physics`. With `citations-passages`, on 14,200 queries of the same sets, the light
  matcher took 1,666 steps and FBC 1,560. The last run fitted all the weights again. The data below is of that run.

  ## Credit

  - `passages-acl`: the ACL Anthology Network (Radev et al.). The `review` sets join paragraphs of its papers.
  - `papers-ml`: arXiv abstracts and bibliographies, as gathered in `tecnarayan/cs768-2025-assignment`.
  - `papers-physics`: the KDD Cup 2003 abstracts, and SNAP's cit-HepTh graph.

  A set that ends in `-thin` has half its abstracts removed. The labels are the citations that the papers' authors made. No
  source states a licence. The checkpoint holds none of their text, only weights and counts of terms.

  ## Weaknesses

  - It has seen only language processing, machine learning and high-energy theory. On a review in biomedicine, it is no
    better than a blend of TF-IDF and MiniLM.
  - Its networks have seen the papers of those libraries, so expect a smaller lead on your own.
  - Without references in the library, it misses what is cited for a tool or a data set that the query does not name.
  - With them, it favours papers that are already much cited.
  - It learnt from abstracts and paragraphs. No labelled set has tested it on single sentences.
