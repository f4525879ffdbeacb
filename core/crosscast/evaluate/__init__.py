"""From an experiment to its jobs, and from those to scored forecasts: the one backtest."""
