data:
  path: []
  target: [weekly_sales]
  time: [week]
  series: [sku]
  wide: false
  past: []
  future: [price, feat_main_page]
  static: [color]
  frequency: W-MON
  aggregate: auto
  gaps: mask
  missing: []
  start: null
  end: null
  columns: []
  time_format: '%m/%d/%Y'
  timezone: null
  separator: null
  decimal: null
  encoding: null
  sheet: null
window: {lookback: auto, horizon: 3, stride: 1}
split:
  test: 6
  validation: auto
  folds: 1
  by: time
  catch_up: true
  method: holdout
  options: {}
features: {preset: null, scale: standard, transform: auto, center: auto, calendar: auto,
  holidays: none, lags: auto, outliers: auto, covariates: all}
model:
- name: lstm
  label: lstm
  lookback: auto
  features: {preset: null, scale: standard, transform: auto, center: auto, calendar: auto,
    holidays: none, lags: auto, outliers: auto, covariates: all}
  training:
    preset: null
    epochs: auto
    steps: null
    batch_size: auto
    learning_rate: 0.01
    optimizer: {name: adam, betas: null, momentum: null, alpha: null, weight_decay: null}
    loss: auto
    scope: global
    strategy: direct
    refit: true
    patience: auto
    schedule: auto
    clip: auto
    average: auto
  hidden: 6
  layers: 1
  dropout: 0.0
  bidirectional: false
- name: lstm
  label: each
  lookback: 4
  features: {preset: plain, scale: minmax, transform: none, center: none, calendar: none,
    holidays: none, lags: none, outliers: none, covariates: none}
  training:
    preset: plain
    epochs: 3
    steps: null
    batch_size: 32
    learning_rate: 0.001
    optimizer: {name: adam, betas: null, momentum: null, alpha: null, weight_decay: null}
    loss: mse
    scope: per_series
    strategy: recursive
    refit: false
    patience: none
    schedule: none
    clip: none
    average: false
  hidden: 3
  layers: 1
  dropout: 0.0
  bidirectional: false
- name: ridge
  label: ridge
  lookback: auto
  features: {preset: null, scale: standard, transform: auto, center: auto, calendar: auto,
    holidays: none, lags: auto, outliers: auto, covariates: all}
  training:
    preset: null
    epochs: auto
    steps: null
    batch_size: auto
    learning_rate: auto
    optimizer: {name: adam, betas: null, momentum: null, alpha: null, weight_decay: null}
    loss: auto
    scope: global
    strategy: direct
    refit: true
    patience: auto
    schedule: auto
    clip: auto
    average: auto
  alpha: null
- name: gradient_boosting
  label: gradient_boosting
  lookback: auto
  features: {preset: null, scale: standard, transform: auto, center: auto, calendar: auto,
    holidays: none, lags: auto, outliers: auto, covariates: all}
  training:
    preset: null
    epochs: auto
    steps: null
    batch_size: auto
    learning_rate: auto
    optimizer: {name: adam, betas: null, momentum: null, alpha: null, weight_decay: null}
    loss: auto
    scope: global
    strategy: direct
    refit: true
    patience: auto
    schedule: auto
    clip: auto
    average: auto
  trees: 3
  depth: 2
  learning_rate: 0.07
  loss: mae
- name: ensemble
  label: ensemble
  lookback: auto
  features: {preset: null, scale: standard, transform: auto, center: auto, calendar: auto,
    holidays: none, lags: auto, outliers: auto, covariates: all}
  training:
    preset: null
    epochs: auto
    steps: null
    batch_size: auto
    learning_rate: auto
    optimizer: {name: adam, betas: null, momentum: null, alpha: null, weight_decay: null}
    loss: auto
    scope: global
    strategy: direct
    refit: true
    patience: auto
    schedule: auto
    clip: auto
    average: auto
  members: [naive, ridge]
- {name: naive, label: null, lookback: null, features: null, training: null}
- {name: seasonal_naive, label: null, lookback: null, features: null, training: null,
  season: null}
- {name: recent_mean, label: null, lookback: null, features: null, training: null,
  steps: null}
training:
  preset: null
  epochs: auto
  steps: null
  batch_size: auto
  learning_rate: auto
  optimizer: {name: adam, betas: null, momentum: null, alpha: null, weight_decay: null}
  loss: auto
  scope: global
  strategy: direct
  refit: true
  patience: auto
  schedule: auto
  clip: auto
  average: auto
backend: [torch]
device: [auto]
seed: [0]
point: median
metrics: [mae, rmse, mape, pinball, coverage, bias, hit_0.1, hit_0.5, hit_0.9]
quantiles: [0.1, 0.9]
postprocess: []
executor: {name: local}
report: {importance: false, mlflow: false}
