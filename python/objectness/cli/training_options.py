"""Options that the training commands share."""

from typing import Annotated

from typer import Option

Split = Annotated[str, Option(help="Which of a VOC folder's lists to train on.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="The same seed and data give the same model.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
