"""Training: one loop and one step formula, driven through a small interface that backends implement."""
