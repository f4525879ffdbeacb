"""A file or DataFrame becomes a table of named columns."""
