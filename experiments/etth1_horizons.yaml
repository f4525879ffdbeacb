# The protocol of etth1.yaml at two horizons. docs/models.md has the results.
# The bundled sample is SIMULATED, with the columns of that file. For the real one, add: --data ETTh1.csv
data:
  path: data/etth1_simulated.csv
  target: [HUFL, HULL, MUFL, MULL, LUFL, LULL, OT]
  end: 2018-02-20 23:00  # the protocol keeps the first 14,400 hours
window: {horizon: 96, stride: 1}
matrix: {window.horizon: [96, 192]}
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
  - name: itransformer
    lookback: 96
    hidden: 256
    heads: 8
    layers: 2
    feedforward: 256
    dropout: 0.1
    training: {epochs: 10, patience: 3, batch_size: 32, learning_rate: 1e-4, schedule: {decay: 0.5, after: 2}}
  # The paper's 6 blocks of 512 for this file are too slow for a CPU. These sizes are the authors' for ETTm2.
  - name: tsmixer
    lookback: 512
    hidden: 64
    blocks: 2
    dropout: 0.9
    training: {epochs: 100, patience: 5, batch_size: 32, learning_rate: 1e-4}
