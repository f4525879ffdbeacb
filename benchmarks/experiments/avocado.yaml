# A size that nothing was tuned to: three narrow layers for each of 108 series, some of unequal length.
data: {path: avocado.csv, series: [region, type], target: AveragePrice, gaps: ignore}
window: {lookback: 8, horizon: 6}
split: {test: 6}
features: {preset: plain}
training: {preset: plain, epochs: 6, batch_size: 16, scope: per_series, strategy: recursive}
model: {name: lstm, label: classic, hidden: 24, layers: 3}
