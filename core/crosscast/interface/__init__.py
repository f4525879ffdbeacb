"""What plugins other than models, metrics and splits may import: one module for each kind of plugin."""
