"""Runs calls in this process or in workers, one framework to a process. It knows nothing of forecasts."""
