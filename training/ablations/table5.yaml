# FBC's table 5: the ways to pick key sentences.
recipe: fbc-cnse
variants:
  entities: {}
  textrank: {digest: {strategy: textrank}}
  tfidf: {digest: {strategy: tfidf}}
