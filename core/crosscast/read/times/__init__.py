"""The time of each row, and the rhythm that the times keep."""
