"""Things that move over a background, for the tests of objects and events."""

import av
import numpy as np

from objectness.media.picture import Picture

WIDTH, HEIGHT, RATE = 400, 240, 30
SIZE = (48, 72)
ZONES = {"yard": [(120, 100), (260, 100), (260, 240), (120, 240)], "gate": [(300, 60), (300, 230)]}
ZONE_FLAGS = [f"--zone={name}={','.join(map(str, np.ravel(points)))}" for name, points in ZONES.items()]


def texture(seed, width, height, low, high, grain):
    coarse = np.random.default_rng(seed).integers(low, high, (height // grain, width // grain, 3), np.uint8)
    return Picture.of(coarse).resized(width, height)


LAWN = texture(0, WIDTH, HEIGHT, (70, 105, 70), (85, 125, 85), 6)


def ball(colour, size=SIZE):
    """A shaded ellipse, and which pixels it covers."""
    down, across = np.mgrid[-1 : 1 : size[1] * 1j, -1 : 1 : size[0] * 1j][..., None]
    light = 1 - 0.15 * ((across + 0.4) ** 2 + (down + 0.4) ** 2)
    return (light * colour).astype(np.uint8), np.abs(across) ** 3 + np.abs(down) ** 3 <= 1


RED, BLUE = ball((240, 50, 40)), ball((60, 90, 250))


def picture(*things, background=LAWN):
    """Each thing is a sprite, its left and its top. Later ones are in front, and any may be out of view."""
    canvas = np.pad(background, ((200, 200), (400, 400), (0, 0)))
    for (pixels, inside), left, top in things:
        x, y = 400 + int(np.clip(left, -300, background.shape[1] + 100)), 200 + int(top)
        np.copyto(canvas[y : y + len(pixels), x : x + pixels.shape[1]], pixels, where=inside)
    return np.ascontiguousarray(canvas[200:-200, 400:-400])


def passage(rate=RATE, seconds=5, speed=120):
    """A thing crosses the picture from left to right, through the yard and then the gate."""
    return [picture((RED, speed * number / rate - 70, 100)) for number in range(round(seconds * rate))]


PASSAGE = [("appeared", None), ("entered", "yard"), ("exited", "yard"), ("crossed", "gate"), ("left", None)]


def story(frames):
    return [(event.kind, event.zone) for frame in frames for event in frame.events]


def write_video(path, images, rate=RATE):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"crf": "12"}, width=WIDTH, height=HEIGHT)
        for image in [*images, None]:
            container.mux(
                stream.encode(None if image is None else av.VideoFrame.from_ndarray(image, "rgb24"))
            )
    return path
