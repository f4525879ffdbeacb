"""Reads cells as a specification says, and refuses those that do not fit."""
