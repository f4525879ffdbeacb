# A size that nothing was tuned to: one wide layer over a long window, on ETTh1's oil temperature.
data: {path: ETTh1.csv, target: OT}
window: {lookback: 48}
split: {test: 2880}
features: {preset: plain}
training: {preset: plain, epochs: 3, batch_size: 48}
model: {name: lstm, label: classic, hidden: 96}
