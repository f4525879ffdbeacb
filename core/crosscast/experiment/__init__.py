"""The experiment file: its schema, how it is loaded, and how its settings combine."""
