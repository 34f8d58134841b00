"""MCAP output and bags as sources. The other side is `mcap-ros2-support` and `rosbags`."""

import dataclasses

import av
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from mcap_ros2.writer import Writer as McapWriter
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from support import made_up_frame, number_shown, numbered_picture, run

import objectness
from objectness import ObjectnessError
from objectness.drawing import colour_of
from objectness.media.stills import encode_picture
from objectness.results.frame import Header
from objectness.sinks import Output

TYPES = get_typestore(Stores.ROS2_HUMBLE)
RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
START = 1_700_000_000_123_456_789
STEP = 50_000_000


def read_with_mcap(path):
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        found = reader.iter_decoded_messages()
        return [(channel.topic, record.log_time, message) for _, channel, record, message in found]


def read_with_rosbags(path):
    with AnyReader([path]) as reader:
        return [(c.topic, time, reader.deserialize(data, c.msgtype)) for c, time, data in reader.messages()]


def nanoseconds(stamp):
    return stamp.sec * 10**9 + stamp.nanosec


def header(number):
    stamp = TYPES.types["builtin_interfaces/msg/Time"](*divmod(START + number * STEP, 10**9))
    return TYPES.types["std_msgs/msg/Header"](stamp, "optical")


def raw(number, encoding="rgb8", pixels=None, padding=0, size=(160, 120), big_endian=0):
    pixels = numbered_picture(number) if pixels is None else pixels
    rows = np.pad(
        np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding))
    )
    return TYPES.types[RAW](
        header(number), size[1], size[0], encoding, big_endian, rows.shape[1], rows.ravel()
    )


def compressed(number, kind="jpeg"):
    data = np.frombuffer(encode_picture(numbered_picture(number), kind), np.uint8)
    return TYPES.types[COMPRESSED](header(number), f"rgb8; {kind} compressed bgr8", data)


def write_bag(path, topics, storage=StoragePlugin.SQLITE3):
    with Writer(path, version=9, storage_plugin=storage) as writer:
        for topic, messages in topics.items():
            kind = messages[0].__msgtype__
            connection = writer.add_connection(topic, kind, typestore=TYPES)
            for number, message in enumerate(messages):
                data = message if isinstance(message, bytes) else TYPES.serialize_cdr(message, kind)
                writer.write(connection, START + number * STEP + 999, data)
    return path


def write_mcap(path, count):
    with McapWriter(str(path), chunk_size=1) as writer:
        schema = writer.register_msgdef(COMPRESSED, TYPES.generate_msgdef(COMPRESSED, ros_version=2)[0])
        for number in range(count):
            message = compressed(number)
            message.data = message.data.tobytes()
            writer.write_message("/camera/compressed", schema, message, START + number * STEP + 999)
    return path


@pytest.mark.parametrize("read", [read_with_mcap, read_with_rosbags])
@pytest.mark.parametrize("frame_id", ["", "abc", "left", "kamera-süd"])
def test_detections_and_outlines_are_read_back(tmp_path, read, frame_id):
    frames = [
        made_up_frame(n, boxes=boxes, header=Header(START + n, frame_id)) for n, boxes in enumerate([9, 0, 2])
    ]
    # Ids of every length, since each shifts the alignment of what follows.
    frames[0].proposals = dataclasses.replace(frames[0].proposals, ids=10 ** np.arange(9))
    with Output(tmp_path / "out.mcap", draw=3) as output:
        for frame in frames:
            output.write(frame)
    messages = read(tmp_path / "out.mcap")
    arrays = [(time, each) for topic, time, each in messages if topic == "/objectness/clip/detections"]
    for (time, array), frame in zip(arrays, frames, strict=True):
        found = frame.proposals
        for each in (array, *array.detections):
            assert Header(nanoseconds(each.header.stamp), each.header.frame_id) == frame.header
        assert time == frame.header.stamp
        boxes = [each.bbox for each in array.detections]
        expected = np.hstack(
            [(found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2, found.xyxy[:, 2:] - found.xyxy[:, :2]]
        )
        assert [
            [b.center.position.x, b.center.position.y, b.size_x, b.size_y] for b in boxes
        ] == expected.tolist()
        assert [each.results[0].hypothesis.score for each in array.detections] == found.scores.tolist()
        assert all(each.results[0].pose.pose.orientation.w == 1 for each in array.detections)
        ids = [""] * len(found) if found.ids is None else list(map(str, found.ids))
        assert [each.id for each in array.detections] == ids
    drawn = [each for topic, _, each in messages if topic == "/objectness/clip/annotations"]
    assert [len(each.points) for each in drawn] == [3, 0, 2]
    best = drawn[0].points[-1]
    assert (best.type, nanoseconds(best.timestamp), best.thickness, best.fill_color.a) == (2, START, 2, 0)
    assert [(point.x, point.y) for point in best.points] == [(0, 1), (2, 1), (2, 3), (0, 3)]
    assert tuple(round(255 * getattr(best.outline_color, part)) for part in "rgba") == (*colour_of(1), 255)


def test_sources_get_valid_topics_and_their_capture_times(tmp_path):
    with Output(tmp_path / "out.mcap") as output:
        output.write(made_up_frame(30, "10.0.0.2-554", live=True, arrival=1_700_000_000.5))
        output.write(made_up_frame(15, "front door"))
        output.write(made_up_frame(60, "front--door"))
    found = [
        (t, nanoseconds(m.header.stamp)) for t, _, m in read_with_mcap(tmp_path / "out.mcap") if "det" in t
    ]
    assert found == [
        ("/objectness/front_door/detections", 500_000_000),
        ("/objectness/front_door_2/detections", 2_000_000_000),
        ("/objectness/source_10_0_0_2_554/detections", 1_700_000_000_500_000_000),
    ]


@pytest.mark.parametrize("kind", ["sqlite folder", "sqlite file", "mcap folder", "mcap file"])
def test_a_recording_is_a_source_that_keeps_its_headers(tmp_path, kind):
    text = [TYPES.types["std_msgs/msg/String"]("hello")]
    if kind == "mcap file":
        path = write_mcap(tmp_path / "drive.mcap", 5)
    else:
        storage = StoragePlugin.MCAP if "mcap" in kind else StoragePlugin.SQLITE3
        path = write_bag(tmp_path / "drive", {"/image": [raw(n) for n in range(5)], "/log": text}, storage)
    frames = list(objectness.stream(next(path.glob("*.db3")) if kind == "sqlite file" else path))
    assert [number_shown(frame) for frame in frames] == [frame.index for frame in frames] == list(range(5))
    assert [frame.header for frame in frames] == [Header(START + n * STEP, "optical") for n in range(5)]
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(5) * 0.05, atol=1e-6)


def test_detections_carry_the_header_of_their_image(tmp_path):
    bag = write_bag(tmp_path / "drive", {"/left": [raw(0)], "/right": [compressed(n, "png") for n in (3, 4)]})
    result = run("stream", bag, "--input-option", "topic=/right", "--output", tmp_path / "out.mcap")
    assert result.returncode == 0, result.stderr
    headers = [m.header for topic, _, m in read_with_mcap(tmp_path / "out.mcap") if "detections" in topic]
    assert [(nanoseconds(h.stamp), h.frame_id) for h in headers] == [
        (START + n * STEP, "optical") for n in (3, 4)
    ]


def test_a_bags_own_file_is_never_overwritten(tmp_path):
    bag = write_bag(tmp_path / "drive", {"/image": [raw(0)]}, StoragePlugin.MCAP)
    with pytest.raises(ObjectnessError, match="is an input too"):
        Output(next(bag.glob("*.mcap")), overwrite=True, inputs=[str(bag)])


def test_raw_encodings_give_the_same_picture(tmp_path):
    rgb = numbered_picture(9)
    yuv = av.VideoFrame.from_ndarray(rgb, "rgb24")
    yuyv = yuv.to_ndarray(format="yuyv422")
    mosaic = rgb[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = rgb[::2, ::2, 0], rgb[1::2, 1::2, 2]
    colour = {
        "rgb8": rgb,
        "bgr8": rgb[..., ::-1],
        "bgra8": np.dstack([rgb[..., ::-1], rgb[..., 0]]),
        "rgb16": rgb * np.uint16(257),
        "yuyv": yuyv,
        "yuv422": yuyv[..., ::-1],
        "nv12": yuv.to_ndarray(format="nv12"),
        "bayer_rggb8": mosaic,
    }
    messages = [raw(0, encoding, pixels, padding=6) for encoding, pixels in colour.items()]
    grey = [
        raw(0, "mono8", rgb[..., 0]),
        raw(0, "mono16", (rgb[..., 0] * np.uint16(256)).astype(">u2"), big_endian=1),
    ]
    frames = objectness.stream(write_bag(tmp_path / "drive", {"/image": messages + grey}))
    for frame, expected in zip(frames, [rgb] * len(colour) + [rgb[..., :1]] * 2, strict=True):
        assert np.abs(frame.to_ndarray().astype(int) - expected).mean() < 3, frame.index


def test_damaged_messages_cost_only_their_own_frames(tmp_path):
    short, odd = raw(2, size=(160, 500)), raw(4, "bayer_rggb8", size=(9, 1))
    messages = [raw(0), b"\0\1\0\0junk", short, raw(3, size=(999, 120)), odd, raw(5)]
    frames = objectness.stream(write_bag(tmp_path / "drive", {"/image": messages}))
    assert [(frame.index, frame.missed, number_shown(frame)) for frame in frames] == [(0, 0, 0), (5, 4, 5)]


def test_an_mcap_file_that_was_cut_short_gives_what_it_has(tmp_path, caplog):
    path = write_mcap(tmp_path / "drive.mcap", 20)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    shown = [number_shown(frame) for frame in objectness.stream(path)]
    assert shown == list(range(max(5, len(shown))))
    assert "breaks off" in caplog.text


@pytest.mark.parametrize(
    ("topics", "options", "cause"),
    [
        ({"/a": [raw(0)], "/b": [raw(0)]}, {}, "several image topics.*'/a', '/b'"),
        ({"/a": [raw(0)]}, {"topic": "/c"}, "no images on /c"),
        ({"/a": [raw(0)]}, {"topics": "/a"}, "input options are topic"),
        ({"/a": [header(0)]}, {}, "no ROS 2 Image"),
        ({"/a": [raw(0, "64FC2")]}, {}, "encoding '64FC2'"),
        ({"/a": [dataclasses.replace(compressed(0), format="h264")]}, {}, "format 'h264'"),
    ],
)
def test_a_bag_without_one_usable_topic_is_refused(tmp_path, topics, options, cause):
    with pytest.raises(ObjectnessError, match=cause):
        list(objectness.stream(write_bag(tmp_path / "drive", topics), input_options=options))


@pytest.mark.parametrize("name", ["junk.mcap", "junk.db3"])
def test_a_file_that_is_no_recording_is_refused(tmp_path, name):
    with pytest.raises(ObjectnessError, match="No such file"):
        objectness.stream(tmp_path / name)
    (tmp_path / name).write_bytes(b"not a recording" * 100)
    with pytest.raises(ObjectnessError, match="not a ROS 2 recording"):
        objectness.stream(tmp_path / name)


def camera_info(number):
    region = TYPES.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    matrix = np.array([100.0, 0, 79.5, 0, 100, 59.5, 0, 0, 1])
    return TYPES.types["sensor_msgs/msg/CameraInfo"](
        header(number), 120, 160, "plumb_bob", np.zeros(5), matrix, np.zeros(9), np.zeros(12), 0, 0, region
    )


@pytest.mark.parametrize(("encoding", "dtype", "unit"), [("16UC1", "<u2", 1000), ("32FC1", "<f4", 1)])
def test_a_bag_with_depth_gives_positions(tmp_path, encoding, dtype, unit):
    def depth(number):
        metres = np.where(numbered_picture(number)[..., 0] == 250, 1 + number / 10, 5)
        return raw(number, encoding, (unit * metres).astype(dtype))

    kinds = {"/image": raw, "/depth": depth, "/info": camera_info}
    bag = write_bag(tmp_path / "bag", {topic: list(map(make, range(10))) for topic, make in kinds.items()})
    options = "--input-option", "depth=/depth", "--input-option", "camera_info=/info"
    result = run("stream", bag, *options, "-o", tmp_path / "out.mcap")
    assert result.returncode == 0, result.stderr
    arrays = [
        each for topic, _, each in read_with_mcap(tmp_path / "out.mcap") if topic.endswith("/detections_3d")
    ]
    [found] = arrays[-1].detections
    centre, size = found.bbox.center.position, found.bbox.size
    assert (len(arrays), nanoseconds(found.header.stamp)) == (10, START + 9 * STEP)
    assert (centre.x, centre.y, centre.z, size.x, size.y) == pytest.approx(
        (-0.085, 0, 1.9, 1.0, 0.76), abs=0.08
    )
