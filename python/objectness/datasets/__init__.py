"""Readers of annotated data, for training and evaluation."""
