# Three library networks on ETTh1, at sizes that NeuralForecast's own versions can take too.
data:
  path: ETTh1.csv
  target: [HUFL, HULL, MUFL, MULL, LUFL, LULL, OT]
  end: 2018-02-20 23:00
window: {lookback: 336, horizon: 96}
split: {test: 2880}
features: {preset: plain, scale: standard}
training: {preset: plain, batch_size: 32}
model:
  - {name: dlinear, kernel: 25, training: {steps: 1000}}
  - {name: nhits, rates: [4, 2, 1], hidden: 512, layers: 4, training: {steps: 300}}
  - {name: patchtst, hidden: 16, heads: 4, layers: 3, feedforward: 128, dropout: 0.3, training: {steps: 200}}
