"""Choosing the evaluation from what a data set holds."""

from objectness.errors import ObjectnessError
from objectness.evaluation import boxes, bsds, clips
from objectness.evaluation.report import Report, Request

KINDS = (bsds, clips, boxes)
"""Modules with `DESCRIPTION`, `recognises(request)` and `evaluate(request)`."""


def evaluate(request: Request) -> Report:
    if not request.dataset.exists():
        raise ObjectnessError(f"{request.dataset} does not exist")
    for kind in KINDS:
        if kind.recognises(request):
            if request.temporal and kind is not clips:
                raise ObjectnessError(f"--temporal is for sequences, and {request.dataset} holds photos")
            report: Report = kind.evaluate(request)
            return report
    raise ObjectnessError(f"{request.dataset} is none of: {', '.join(kind.DESCRIPTION for kind in KINDS)}")
