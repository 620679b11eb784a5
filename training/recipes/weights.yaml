# The first step on your own data: keep the networks, and fit only the signal weights and the calibration.
start_from: news
signals: true
# No network has seen your data, so all of its train split may serve.
held_out: 1
# With fewer, chance often gives a network too much weight. More only take longer.
held_out_queries: 300
