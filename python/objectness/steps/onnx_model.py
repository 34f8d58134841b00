"""An ONNX image classifier: what it takes, and the probabilities that it gives."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from objectness._support.checks import StrPath, path_text
from objectness._support.files import read_file
from objectness.errors import ObjectnessError, require_extra

DEFAULT_SIDE = 224
MAX_MODEL_BYTES = 2 << 30
DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


class OnnxModel:
    """Its one input is a batch of pictures, channels first or last. Its first output has a number for each
    class."""

    def __init__(self, path: StrPath, side: int | None, mean: Sequence[float], std: Sequence[float]) -> None:
        require_extra("onnx", "onnxruntime")
        import onnxruntime

        self._name = path_text("a classifier", path)
        options = onnxruntime.SessionOptions()
        # More threads would spin, and take the cameras' cores.
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self._session = onnxruntime.InferenceSession(self._name, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no base.
            read_file(self._name, MAX_MODEL_BYTES)
            raise ObjectnessError(
                f"{self._name} is not an ONNX model that can be run: {str(error)[:300]}"
            ) from None
        self._input, *others = self._session.get_inputs()
        shape = [length if isinstance(length, int) else None for length in self._input.shape]
        if others or len(shape) != 4 or not {shape[1], shape[3]} & {1, 3} or self._input.type not in DTYPES:
            raise ObjectnessError(
                f"{self._name} must take one batch of pictures, not {self._input.type} {self._input.shape}"
            )
        self._channels_first = shape[1] in (1, 3)
        self._channels, height, width = shape[1:] if self._channels_first else (shape[3], *shape[1:3])
        self._batch = shape[0] or 1
        self.size = width or side or DEFAULT_SIDE, height or side or DEFAULT_SIDE
        self._mean, self._std = np.float32(255) * np.array([mean, std], np.float32)
        self.class_count = len(self(np.zeros((*self.size[::-1], 3), np.uint8)))

    def __call__(self, crop: NDArray[np.uint8]) -> NDArray[np.float32]:
        dtype = DTYPES[self._input.type]
        values = crop if dtype is np.uint8 else (crop - self._mean) / self._std
        values = values.mean(2, keepdims=True) if self._channels == 1 else values
        batch = np.stack(
            [values.transpose(2, 0, 1) if self._channels_first else values] * self._batch
        ).astype(dtype)
        try:
            output = np.array(self._session.run(None, {self._input.name: batch})[0][0], np.float32).squeeze()
        except Exception as error:
            raise ObjectnessError(f"{self._name} cannot be run on a picture: {str(error)[:300]}") from None
        if output.ndim != 1:
            raise ObjectnessError(f"{self._name} is no classifier: it gives {output.shape} for one picture")
        # Some give logits, and some probabilities.
        odds = output if output.min() >= 0 and abs(output.sum() - 1) < 0.01 else np.exp(output - output.max())
        return np.asarray(odds / odds.sum(), np.float32)
