# Eight weeks of demand by store and product, with four-week totals and levels that add up.
# The bundled sample is SIMULATED. Its second file lists only the promotions that are planned.
# Afterwards: runexp update RUN --data data/stores_next_week_simulated.csv --out next.xlsx
data:
  path: [data/stores_simulated.csv, data/stores_promotions_simulated.csv]
  time: week
  series: [store, product]
  target: units
  future: [price, promotion]
  static: region
window: {horizon: 8}
point: mean
quantiles: [0.05, 0.95]
totals: [4]
hierarchy: [total, region, product]
groups: [store]
