# Monthly airline passengers in thousands, 1949 to 1960: a trend, and a season that grows with it.
# These figures are real: series G of Box and Jenkins, "Time Series Analysis: Forecasting and Control".
data:
  path: data/airline.csv
  target: "#Passengers"
split: {test: 24}
model:
  - name: lstm
    label: classic
    hidden: 64
    lookback: 12
    features: {preset: plain}
    training: {preset: plain, epochs: 1200, batch_size: full}
  - lstm
