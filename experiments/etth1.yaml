# The long-horizon protocol on ETTh1, with each paper's own settings. docs/models.md has the results.
# The bundled sample is SIMULATED, with the columns of that file. For the real one, add: --data ETTh1.csv
# The last two models are slow on a CPU. To leave them out, add: --model dlinear --model sparsetsf
data:
  path: data/etth1_simulated.csv
  target: [HUFL, HULL, MUFL, MULL, LUFL, LULL, OT]
  end: 2018-02-20 23:00  # the protocol keeps the first 14,400 hours
window: {horizon: 96, stride: 1}
# 8,640 hours train, 2,880 validate and 2,880 test. The papers never learn from the validation rows.
split: {test: 0.2, validation: 0.25, catch_up: false}
features: {preset: plain, scale: standard}
training: {preset: plain}
metrics: [mse_z, mae_z]
model:
  - name: dlinear
    lookback: 336
    kernel: 25
    training: {epochs: 10, patience: 3, batch_size: 32, learning_rate: 0.005, schedule: {decay: 0.5, after: 2}}
  - name: sparsetsf
    lookback: 720
    period: 24
    features: {center: mean}
    training: {epochs: 30, patience: 5, batch_size: 256, learning_rate: 0.02, schedule: {decay: 0.8, after: 4}}
  - name: patchtst
    lookback: 336
    patch: 16
    stride: 8
    layers: 3
    heads: 4
    hidden: 16
    feedforward: 128
    dropout: 0.3
    training: {epochs: 100, patience: 100, batch_size: 128, learning_rate: 1e-4, schedule: {decay: 0.9, after: 4}}
  - name: segrnn
    lookback: 720
    segment: 24
    hidden: 512
    dropout: 0.1
    features: {center: last}
    training:
      epochs: 30
      batch_size: 64
      learning_rate: 3e-4
      schedule: {decay: 0.8, after: 4}
      # The paper has a patience of 5 and no average. It overfits from the third epoch on.
      patience: 2
      average: true
