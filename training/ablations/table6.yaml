# FBC's table 6: the ways to pool a segment.
recipe: fbc-cnse
variants:
  mean: {}
  cnn: {fbc: {network: {pooling: cnn}}}
  bilstm: {fbc: {network: {pooling: bilstm}}}
