"""`objectness view`, as a process, with headless Chromium as the browser."""

import contextlib
import http.client
import itertools
import shutil
import threading
from urllib.parse import urlsplit

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from support import PATIENCE, made_up_frame, one_line_error, run, started, wait_until

from objectness import Event, Proposals
from objectness.bus.publisher import Publisher
from objectness.drawing import colour_of
from objectness.media.picture import Picture
from objectness.results.frame import Preview
from objectness.viewer.wall import Camera

MARKUP = "<img src=x onerror=alert(1)>"
BLUE = (20, 40, 200)
# The colour drawn at a point of a card's 160x120 frame.
COLOUR_AT = """
const [canvas, x, y] = arguments, scale = Math.min(canvas.width / 160, canvas.height / 120);
const pen = canvas.getContext("2d"), { e: left, f: top } = pen.getTransform();
const at = [left + Math.round(x * scale), top + Math.round(y * scale)];
return [...pen.getImageData(...at, 1, 1).data.slice(0, 3)];
"""


@pytest.fixture
def viewer(endpoint):
    with started("view", endpoint, "--port", 0) as process:
        yield process, process.stderr.readline().split()[-1]


@pytest.fixture
def browser(offline, require):
    options = webdriver.ChromeOptions()
    options.binary_location = require(shutil.which("chromium"), "chromium")
    for switch in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--window-size=1280,800",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
        "--disable-background-networking",
        "--disable-component-update",
        "--remote-debugging-pipe",
    ):
        options.add_argument(switch)
    service = webdriver.ChromeService(require(shutil.which("chromedriver"), "chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        yield driver


@contextlib.contextmanager
def camera(endpoint, name, previews):
    """Two tracked boxes on blue, with every other frame dropped."""
    xyxy = np.float32([[20, 30, 60, 100], [90, 30, 140, 100]])
    found = Proposals(xyxy, np.float32([0.9, 0.8]), np.array([5, 6]))
    zones = {MARKUP: ((10, 110), (150, 110))}
    picture, stop = Picture.of(np.full((120, 160, 3), BLUE, np.uint8)), threading.Event()

    def send():
        for index in itertools.takewhile(lambda _: not stop.wait(0.05), itertools.count(0, 2)):
            frame = made_up_frame(index, name, live=True, picture=picture, objects=found, zones=zones)
            frame.proposals, frame.events = found, [Event("entered", 5, 0, (20, 30, 60, 100), MARKUP)]
            publisher.send(frame)
        publisher.end(name)

    with Publisher(endpoint, sources={name: True}, previews=previews) as publisher:
        (thread := threading.Thread(target=send)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def test_the_page_follows_cameras_as_they_come_and_go(offline, viewer, browser, endpoint):
    def find(selector, within=browser):
        return within.find_element("css selector", selector)

    def shows(card, x, y, colour):
        drawn = browser.execute_script(COLOUR_AT, find("canvas", card), x, y)
        return np.abs(np.subtract(drawn, colour)).max() < 8

    process, address = viewer
    browser.get(address)
    assert find("#hint").is_displayed()
    with camera(endpoint, MARKUP, previews=10):
        wait_until(lambda: browser.find_elements("css selector", "section.running"))
        card = find("section")
        wait_until(lambda: shows(card, 75, 60, BLUE))
        assert shows(card, 20, 70, colour_of(5))
        assert shows(card, 90, 70, colour_of(6))
        assert shows(card, 80, 110, (255, 225, 70))
        assert find("h2", card).text == MARKUP
        wait_until(lambda: f"entered {MARKUP}" in find("ol", card).text)
        assert not browser.find_elements("css selector", "img")
        assert not find("#hint").is_displayed()
        wait_until(lambda: 1 < float(find(".fps", card).text) <= 20 and int(find(".drops", card).text) > 0)
        assert find(".age", card).text.endswith("s")
        find("input").send_keys(Keys.HOME, Keys.RIGHT)
        assert find("output").text == "1"
        assert shows(card, 20, 70, colour_of(5))
        assert shows(card, 90, 70, BLUE)
    wait_until(lambda: find(".state", card).text == "ended")
    with camera(endpoint, "no pictures", previews=0):
        wait_until(lambda: "--previews" in find("main").text)
        assert shows(find("section.running"), 20, 70, colour_of(5))
    loaded = browser.execute_script(
        "return performance.getEntriesByType('resource').map(entry => entry.name)"
    )
    assert loaded
    assert all(name.startswith((address, "data:")) for name in loaded)
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
    process.terminate()
    wait_until(lambda: "not running" in find("#link").text)


def test_only_this_machines_names_are_served(viewer):
    port = urlsplit(viewer[1]).port

    def status(path, host):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        ) as connection:
            connection.request("GET", path, headers={"Host": host})
            return connection.getresponse().status

    assert [status("/", host) for host in (f"127.0.0.1:{port}", "localhost:9000", "[::1]")] == [200] * 3
    for host in ("example.com", f"localhost.example.com:{port}", "127.0.0.1.example.com", ""):
        assert (status("/", host), status("/events", host)) == (403, 403)
    assert status("/server.py", "localhost") == status("/../wall.py", "localhost") == 404
    assert "--port" in one_line_error(run("view", viewer[0].args[-3], "--port", port))


def test_boxes_wait_for_their_picture_and_figures_count_frames_not_seen():
    watched, previews = Camera(), [Preview(0, b"first"), Preview(20, b"second")]
    shown = []
    for index, preview in [(0, 0), (10, 0), (20, 1), (30, 1)]:
        frame = made_up_frame(index, arrival=index / 30, sequence=index // 2, preview=previews[preview])
        watched.add(frame)
        shown.append(watched.shot.frame.index)
    assert shown == [0, 0, 20, 20]
    assert (watched.health()["fps"], watched.health()["drops"]) == (15, 15)
