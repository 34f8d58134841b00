"""The user's own work on each frame, between the objects and the outputs. docs/using/steps.md describes it."""

from objectness.steps.chain import Step
from objectness.steps.classifier import Classifier

__all__ = ["Classifier", "Step"]
