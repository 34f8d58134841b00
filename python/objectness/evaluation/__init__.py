"""Scoring the methods on annotated data: one module for each kind."""
