# Ten weeks of demand for many products: a small model for each, against one model that knows the prices.
# The bundled sample is SIMULATED. Its last ten weeks have prices but no sales: the plan to forecast for.
# Afterwards: runexp predict RUN --model lstm --series 3 --at 2023-06-05
data:
  path: data/sales_simulated.csv
  time: week
  series: sku
  target: weekly_sales
  future: [price, feat_main_page]
window: {horizon: 10}
split: {test: 10}
model:
  - name: lstm
    label: classic
    hidden: 50
    layers: 2
    lookback: 10
    features: {preset: plain}
    training: {preset: plain, epochs: 50, scope: per_series, strategy: recursive}
  - lstm
