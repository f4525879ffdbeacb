"""What a model sees beside the raw target, all of it fitted on training rows only."""
