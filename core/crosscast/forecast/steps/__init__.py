"""The built-in post-processing steps. An exporter traces them, so they change no array in place."""
