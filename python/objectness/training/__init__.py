"""Fitting the models to annotated data."""
