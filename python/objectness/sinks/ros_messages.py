"""ROS 2 messages: their definitions, and their bytes in little-endian CDR.

They are packed here, since a general serialiser would take longer over a frame's boxes than finding them
does. CDR aligns each number to its own size, counted from the end of a four-byte prefix.
"""

import functools
import struct

import numpy as np

from objectness.drawing import colour_of, ids_of, labels_of
from objectness.errors import ObjectnessError
from objectness.results.frame import Header
from objectness.results.proposals import Proposals

DETECTIONS = "vision_msgs/msg/Detection2DArray"
ANNOTATIONS = "foxglove_msgs/msg/ImageAnnotations"
DETECTIONS_3D = "vision_msgs/msg/Detection3DArray"
STRING = "std_msgs/msg/String"
CLASS_ID = "object"
LINE_LOOP = 2
LITTLE_ENDIAN_CDR = b"\0\1\0\0"

_TIME = {"builtin_interfaces/Time": "int32 sec, uint32 nanosec"}
_METADATA = "foxglove_msgs/KeyValuePair[] metadata"
_HYPOTHESES = "std_msgs/Header header, vision_msgs/ObjectHypothesisWithPose[] results"
_IN_DETECTIONS = {
    "std_msgs/Header": "builtin_interfaces/Time stamp, string frame_id",
    **_TIME,
    "vision_msgs/ObjectHypothesisWithPose": "vision_msgs/ObjectHypothesis hypothesis, "
    "geometry_msgs/PoseWithCovariance pose",
    "vision_msgs/ObjectHypothesis": "string class_id, float64 score",
    "geometry_msgs/PoseWithCovariance": "geometry_msgs/Pose pose, float64[36] covariance",
    "geometry_msgs/Pose": "geometry_msgs/Point position, geometry_msgs/Quaternion orientation",
    "geometry_msgs/Point": "float64 x, float64 y, float64 z",
    "geometry_msgs/Quaternion": "float64 x, float64 y, float64 z, float64 w",
}
_FIELDS = {
    STRING: {"": "string data"},
    DETECTIONS: {
        "": "std_msgs/Header header, vision_msgs/Detection2D[] detections",
        "vision_msgs/Detection2D": f"{_HYPOTHESES}, vision_msgs/BoundingBox2D bbox, string id",
        **_IN_DETECTIONS,
        "vision_msgs/BoundingBox2D": "vision_msgs/Pose2D center, float64 size_x, float64 size_y",
        "vision_msgs/Pose2D": "vision_msgs/Point2D position, float64 theta",
        "vision_msgs/Point2D": "float64 x, float64 y",
    },
    DETECTIONS_3D: {
        "": "std_msgs/Header header, vision_msgs/Detection3D[] detections",
        "vision_msgs/Detection3D": f"{_HYPOTHESES}, vision_msgs/BoundingBox3D bbox, string id",
        **_IN_DETECTIONS,
        "vision_msgs/BoundingBox3D": "geometry_msgs/Pose center, geometry_msgs/Vector3 size",
        "geometry_msgs/Vector3": "float64 x, float64 y, float64 z",
    },
    ANNOTATIONS: {
        "": "builtin_interfaces/Time timestamp, foxglove_msgs/CircleAnnotation[] circles, "
        f"foxglove_msgs/PointsAnnotation[] points, foxglove_msgs/TextAnnotation[] texts, {_METADATA}",
        "foxglove_msgs/CircleAnnotation": "builtin_interfaces/Time timestamp, foxglove_msgs/Point2 position, "
        "float64 diameter, float64 thickness, foxglove_msgs/Color fill_color, "
        f"foxglove_msgs/Color outline_color, {_METADATA}",
        "foxglove_msgs/PointsAnnotation": "builtin_interfaces/Time timestamp, uint8 type, "
        "foxglove_msgs/Point2[] points, foxglove_msgs/Color outline_color, "
        "foxglove_msgs/Color[] outline_colors, foxglove_msgs/Color fill_color, float64 thickness, "
        + _METADATA,
        "foxglove_msgs/TextAnnotation": "builtin_interfaces/Time timestamp, foxglove_msgs/Point2 position, "
        "string text, float64 font_size, foxglove_msgs/Color text_color, "
        f"foxglove_msgs/Color background_color, {_METADATA}",
        **_TIME,
        "foxglove_msgs/KeyValuePair": "string key, string value",
        "foxglove_msgs/Point2": "float64 x, float64 y",
        "foxglove_msgs/Color": "float64 r, float64 g, float64 b, float64 a",
    },
}

_COUNT = struct.Struct("<I")
# The score; a pose that is the identity, with no covariance; the box's centre, no angle, and its size.
_DETECTION_NUMBERS = struct.Struct("<d 48x d 288x 2d 8x 2d")
# The score; the position, not turned, with no covariance; the same again, and the size.
_DETECTION_3D_NUMBERS = struct.Struct("<d 3d 24x d 288x 3d 24x d 3d")
# Four points, an opaque colour, no further colours, no fill, the thickness, no metadata.
_OUTLINE = struct.Struct("<8d 32s 8x 32x d 4x")


def definition(message: str) -> bytes:
    """The message's fields and those of the types in it, as MCAP's `ros2msg` encoding has them."""
    return "".join(
        (name and f"{'=' * 80}\nMSG: {name}\n") + fields.replace(", ", "\n") + "\n"
        for name, fields in _FIELDS[message].items()
    ).encode()


def detections(header: Header, found: Proposals) -> bytes:
    numbers = [
        _DETECTION_NUMBERS.pack(
            score, 1.0, (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        )
        for (left, top, right, bottom), score in zip(found.xyxy.tolist(), found.scores.tolist(), strict=True)
    ]
    return _detection_array(header, found, numbers)


def detections_3d(header: Header, found: Proposals) -> bytes:
    """Of the objects whose position is known."""
    assert found.positions is not None
    found = found[np.isfinite(found.positions.xyz[:, 2])]
    assert found.positions is not None
    rows = zip(
        found.scores.tolist(), found.positions.xyz.tolist(), found.positions.sizes.tolist(), strict=True
    )
    return _detection_array(
        header,
        found,
        [_DETECTION_3D_NUMBERS.pack(score, *xyz, 1.0, *xyz, 1.0, *size) for score, xyz, size in rows],
    )


def string(text: bytes) -> bytes:
    return LITTLE_ENDIAN_CDR + _string(text.decode())


def _detection_array(header: Header, found: Proposals, numbers: list[bytes]) -> bytes:
    stamped = _time(header) + _string(header.frame_id)
    ids = [_string("")] * len(found) if found.ids is None else map(_id_string, found.ids.tolist())
    previous = stamped + _COUNT.pack(len(found))
    pieces = [LITTLE_ENDIAN_CDR, previous]
    openings = {
        label: stamped + _COUNT.pack(1) + _string(label or CLASS_ID) for label in set(labels_of(found))
    }
    for label, doubles, box_id in zip(labels_of(found), numbers, ids, strict=True):
        opening = openings[label]
        pieces += opening, bytes(-(len(previous) + len(opening)) % 8), doubles, box_id
        previous = box_id
    return b"".join(pieces)


def annotations(header: Header, found: Proposals, thickness: float) -> bytes:
    """The best box comes last, and so is drawn on top."""
    time, ids = _time(header), ids_of(found)
    outlines = [
        _OUTLINE.pack(x0, y0, x1, y0, x1, y1, x0, y1, _colour(box_id), thickness)
        for (x0, y0, x1, y1), box_id in zip(found.xyxy.tolist(), ids, strict=True)
    ]
    opening, none = time + struct.pack("<B3xI", LINE_LOOP, 4), _COUNT.pack(0)
    # An outline ends half-way through eight bytes, so those after the first need padding before their points.
    joined = opening + (opening + bytes(4)).join(reversed(outlines)) if outlines else b""
    return b"".join([LITTLE_ENDIAN_CDR, time, none, _COUNT.pack(len(found)), joined, none, none])


def _time(header: Header) -> bytes:
    try:
        return struct.pack("<iI", *divmod(header.stamp, 10**9))
    except struct.error:
        raise ObjectnessError(f"a ROS header cannot hold the stamp {header.stamp}") from None


def _string(text: str) -> bytes:
    """With its length, its terminator, and the padding for the four-byte number that always follows."""
    data = text.encode() + b"\0"
    return _COUNT.pack(len(data)) + data + bytes(-len(data) % 4)


@functools.lru_cache(4096)
def _id_string(box_id: int) -> bytes:
    return _string(str(box_id))


@functools.lru_cache(4096)
def _colour(box_id: int | None) -> bytes:
    return struct.pack("<4d", *(part / 255 for part in colour_of(box_id)), 1)
