# The light matcher on two cores: the backbone is frozen and cut to its four lowest layers.
extends: lcqmc
light:
  network: {layers: 4}
  training: {epochs: 4, backbone: frozen, warmup: 0.05, decay: 0.1, dev_examples: 2000}
