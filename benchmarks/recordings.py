"""Reading back whatever a recording holds, however its writer ended."""

import contextlib
import json

import av
import pyarrow.parquet as pq
from mcap.reader import NonSeekingReader

SUFFIXES = [".jsonl", ".txt", ".json", ".parquet", ".mcap", ".mp4"]


def frames_in(path):
    if not path.stat().st_size:
        return 0
    if path.suffix == ".jsonl":
        return len([json.loads(line) for line in path.read_text().splitlines()])
    if path.suffix == ".txt":
        return len({line.split(",")[0] for line in path.read_text().splitlines()})
    if path.suffix == ".json":
        return len({box["image_id"] for box in json.loads(path.read_text())})
    if path.suffix == ".parquet":
        return pq.read_table(path).num_rows
    count = 0
    # These two are read up to where they break off.
    with contextlib.suppress(Exception), path.open("rb") as file:
        if path.suffix == ".mcap":
            for _, channel, _ in NonSeekingReader(file).iter_messages(log_time_order=False):
                count += channel.topic.endswith("/detections")
        else:
            with av.open(file) as container:
                for _ in container.decode(video=0):
                    count += 1
    return count
