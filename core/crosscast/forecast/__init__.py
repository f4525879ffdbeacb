"""From a model's raw output to the dated, calibrated forecast that users see."""
