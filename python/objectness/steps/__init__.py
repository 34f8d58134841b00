"""The user's own work on each frame, between the objects and the outputs. See docs/using/steps.md."""

from objectness.steps.chain import Step
from objectness.steps.classifier import Classifier

__all__ = ["Classifier", "Step"]
