# The next hour's temperature, with a convolution in front of the LSTM and the other readings as covariates.
# The bundled sample is SIMULATED, with the columns of the Beijing PM2.5 data. For that, add: --data FILE
data:
  path: data/weather_simulated.csv
  target: temp
  past: [dew, press, wnd_spd, wnd_dir]  # wnd_dir is text, and so a category
split: {test: 0.2}
model:
  - name: cnn_lstm
    label: classic
    convolution: steps  # the 30 time steps are its channels
    hidden: 64
    layers: 2
    lookback: 30
    features: {preset: plain}
    training:
      preset: plain
      steps: 1000
      batch_size: 4
      learning_rate: 1e-4
      optimizer: {name: adam, betas: [0.5, 0.999]}
  - cnn_lstm  # an ordinary convolution over time
  - lstm
