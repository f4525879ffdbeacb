# Speeds across a road network, a quarter of an hour ahead, by models that see every sensor at once.
# The bundled samples are SIMULATED. For Los-loop, add: --data los_speed.csv --links los_adj.csv
data:
  path: data/network_speed_simulated.csv
  links: data/network_links_simulated.csv  # a square matrix, in the order of the columns
  target: all
  wide: true  # each column is a sensor
  time: false  # the file has no times, so these two keys give them
  start: 2012-03-01
  frequency: 5min
window: {lookback: 12, horizon: 3}
split: {test: 0.2}
model: [graph_wavenet, lstm]
metrics: [mae, rmse]
