# One network with quantile outputs, and with each distribution for counts. Add: --data car_parts.parquet
data: {path: car_parts.parquet, time: time, series: series, target: y, gaps: mask}
window: {horizon: 12}
split: {test: 12}
quantiles: [0.9, 0.95]
seed: [0, 1, 2]
training: {refit: false}
model:
  - lstm
  - {name: lstm, label: negative_binomial, training: {loss: negative_binomial}}
  - {name: lstm, label: poisson, training: {loss: poisson}}
