"""Feeds ByteTrack from the bus, and writes its tracks as MOTChallenge text.

pip install trackers
objectness stream clip.mp4 &
python pipelines/bytetrack.py tracks.txt
"""

import argparse
import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
from trackers import ByteTrackTracker

import objectness
from objectness.sinks import Output

# ByteTrack's own 0.7 and 0.6 suit a detector's overconfident scores. These are chances.
START_SCORE = 0.4


def track(frames: Iterable[objectness.Frame]) -> Iterator[objectness.Frame]:
    """Each frame with ByteTrack's boxes and ids as its proposals."""
    trackers: dict[str, ByteTrackTracker] = {}
    for frame in frames:
        if frame.source not in trackers or frame.discontinuity:
            trackers[frame.source] = ByteTrackTracker(
                track_activation_threshold=START_SCORE, high_conf_det_threshold=START_SCORE
            )
        tracks = trackers[frame.source].update(objectness.to_supervision(frame.objects), timestamp=frame.time)
        if len(tracks):
            tracks = tracks[tracks.tracker_id >= 0]
            found = objectness.Proposals(tracks.xyxy, tracks.confidence, tracks.tracker_id.astype(np.int64))
        else:
            found = frame.proposals[:0]
        yield dataclasses.replace(frame, proposals=found[np.argsort(-found.scores, kind="stable")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", help="a .txt file, or any other kind that objectness writes")
    parser.add_argument("endpoint", nargs="?", default="tcp://127.0.0.1:5555")
    arguments = parser.parse_args()
    with objectness.Subscriber(arguments.endpoint) as subscriber, Output(arguments.output) as output:
        for frame in track(subscriber):
            output.write(frame)


if __name__ == "__main__":
    main()
