"""The kinds of model, and the one interface through which the core fits, calls and saves them."""
