# FBC as published, on a small backbone and for one epoch. The rate was chosen on the dev split of pairs-aan.
extends: fbc-aan
backbone: sentence-transformers/all-MiniLM-L6-v2
revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
digest: {entities: rules}
fbc:
  training: {epochs: 1, backbone_rate: 1.0e-4, head_rate: 1.0e-4}
