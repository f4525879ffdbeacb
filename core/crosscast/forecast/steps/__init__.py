"""The built-in post-processing steps. They are traced into exported graphs, so they change no array in place."""
