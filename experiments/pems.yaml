# One motorway lane every 5 minutes, on selected weekdays, in a training file and a test file.
# The bundled samples are SIMULATED. For Caltrans PeMS files, add: --data train.csv --data test.csv
data:
  path: [data/pems_train_simulated.csv, data/pems_test_simulated.csv]
  target: Lane 1 Flow (Veh/5 Minutes)
  gaps: ignore  # the days that are absent were left out on purpose
split:
  test: 2016-03-04  # where the second file starts
model:
  - name: lstm
    label: classic
    hidden: 64
    layers: 2
    lookback: 12
    features: {preset: plain}
    training: {preset: plain, epochs: 100, batch_size: 128, learning_rate: 1e-4}
  - lstm
metrics: [mae, rmse, mape]  # history.csv has each of them on the validation rows, after every epoch
device: auto
