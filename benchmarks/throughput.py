"""A file through `objectness stream` to a subscriber in another process, beside decoding alone.

python benchmarks/throughput.py VIDEO [--method M] [--rounds N]
"""

import argparse
import json
import statistics
import time

import av
from live import footprint, publishing


def rate(frames):
    """Frames a second from the first to the last, which leaves start-up out."""
    moments = [time.perf_counter() for _ in frames]
    return (len(moments) - 1) / (moments[-1] - moments[0])


def decoding_alone(video):
    with av.open(video) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type = "AUTO"
        return rate(container.decode(stream))


def whole_pipeline(video, method):
    """The rate, and the publisher's megabytes after a hundred frames."""
    megabytes = None

    def watched(process, subscriber):
        nonlocal megabytes
        for frame in subscriber:
            if frame.index == 100:
                megabytes = footprint(process.pid)["megabytes"]
            yield frame

    with publishing(video, method=method) as ends:
        return rate(watched(*ends)), megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video")
    parser.add_argument("--method")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    video, method = arguments.video, arguments.method
    rounds = [(decoding_alone(video), *whole_pipeline(video, method)) for _ in range(arguments.rounds)]
    ceilings, rates, megabytes = zip(*rounds, strict=True)
    result = {
        "decoding_fps": round(statistics.median(ceilings)),
        "pipeline_fps": round(statistics.median(rates)),
        "percent": round(statistics.median(100 * ours / ceiling for ceiling, ours, _ in rounds)),
        "megabytes": megabytes[-1],
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
