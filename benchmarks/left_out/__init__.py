"""Accuracy with each collection left out of the fit."""
