# The first step on your own data: keep the networks, and fit only the signal weights and the calibration.
start_from: news
signals: true
# No network has seen your data, so all of its train split may serve.
held_out: 1
# A network has one or two weights, so more queries would only take longer.
held_out_queries: 120
