# FBC as published, on a small backbone and for one epoch.
extends: fbc-aan
backbone: sentence-transformers/all-MiniLM-L6-v2
revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
digest: {entities: rules}
fbc:
  training: {epochs: 1}
