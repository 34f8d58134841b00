"""Files, cameras and playlists over HTTP, from servers on loopback."""

import base64
import contextlib
import hashlib
import http.server
import itertools
import re
import ssl
import threading
import time
import urllib.request

import av
import pytest
import trustme
from Cryptodome.Cipher import AES
from Cryptodome.Util.Padding import pad
from support import PATIENCE, number_shown, numbered_picture, write_clip

import objectness
from objectness import ObjectnessError
from objectness.media.stills import encode_picture

JPEG = encode_picture(numbered_picture(6), "jpeg")


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.close_connection = True
        self.server.requests.append((self.path, self.headers))
        with contextlib.suppress(OSError):
            self.server.answer(self)

    def log_message(self, *arguments):
        pass

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def whole(self, data, status=200, **headers):
        self.begin(status, {"Content-Length": len(data), **headers})
        self.wfile.write(data)

    def ranged(self, data):
        start = int(re.search(r"\d+", self.headers["Range"] or "0")[0])
        self.whole(data[start:], 206, **{"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"})

    def chunked(self, pieces, pause=0, **headers):
        self.begin(200, {"Transfer-Encoding": "chunked", **headers})
        for piece in itertools.chain(pieces, [b""]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            time.sleep(pause)


@contextlib.contextmanager
def serving(answer, certificate=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer, server.requests = answer, []
        server.url = f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        if certificate:
            certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def frames_of(url, count=None, **options):
    options = {"method": "bing", "size": 64, "timeout": PATIENCE} | options
    with contextlib.closing(objectness.stream(url, **options)) as frames:
        return list(itertools.islice(frames, count))


def encode(path, frames, **muxer):
    """Ten frames a second, and a key frame each second."""
    with av.open(str(path), "w", container_options=muxer) as container:
        options = {"g": "10", "sc_threshold": "0", "bf": "0"}
        stream = container.add_stream("libx264", 10, options, width=160, height=120)
        for number in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(numbered_picture(number), "rgb24")))
        container.mux(stream.encode(None))
    return path.read_bytes()


@pytest.mark.parametrize("how", ["whole", "ranged", "chunked"])
@pytest.mark.parametrize(
    ("name", "muxer"), [("a.mp4", {}), ("a.ts", {}), ("a.mp4", {"movflags": "frag_keyframe+empty_moov"})]
)
def test_a_download_is_a_file(tmp_path, how, name, muxer):
    data = encode(tmp_path / name, 40, **muxer)
    with serving(lambda request: getattr(request, how)([data] if how == "chunked" else data)) as server:
        frames = frames_of(f"{server.url}/video", 100)
    assert [(frame.live, number_shown(frame)) for frame in frames] == [(False, n) for n in range(40)]


def test_a_download_that_breaks_off_is_an_error(tmp_path):
    data = encode(tmp_path / "a.ts", 40)

    def half(request):
        request.begin(200, {"Content-Length": len(data)})
        request.wfile.write(data[: len(data) // 2])

    with serving(half) as server, pytest.raises(ObjectnessError, match="breaks off"):
        frames_of(f"{server.url}/a.ts")


def test_a_download_is_resumed_where_the_server_allows(tmp_path):
    data = encode(tmp_path / "a.ts", 40)

    def in_pieces(request):
        start = int(re.search(r"\d+", request.headers["Range"])[0])
        place = f"bytes {start}-{len(data) - 1}/{len(data)}"
        request.begin(206, {"Content-Length": len(data) - start, "Content-Range": place})
        request.wfile.write(data[start : start + 3000])

    with serving(in_pieces) as server:
        assert [number_shown(frame) for frame in frames_of(f"{server.url}/a.ts")] == list(range(40))


def test_a_missing_file_is_not_waited_for():
    with serving(lambda request: request.whole(b"", 404)) as server:
        with pytest.raises(ObjectnessError, match="404") as error:
            frames_of(f"{server.url}/a.mp4?token=s3cret", timeout=None)
        assert (len(server.requests), "s3cret" in str(error.value)) == (1, False)


def test_fragmented_mp4_at_its_own_pace_is_a_camera(tmp_path):
    data = encode(tmp_path / "a.mp4", 40, movflags="empty_moov+skip_trailer", frag_duration="500000")
    fragments = re.split(rb"(?=....moof)", data, flags=re.DOTALL)
    with serving(lambda request: request.chunked(fragments, 0.5)) as server:
        frames = objectness.stream(f"{server.url}/live.mp4", "bing", size=64, timeout=PATIENCE)
        with contextlib.closing(frames):
            first_pass = list(itertools.takewhile(lambda frame: not frame.discontinuity, frames))
    assert first_pass[0].live
    assert len(first_pass) > 15
    assert len(server.requests) == 2


def test_motion_jpeg_without_its_first_boundary():
    part = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n--1234567890\r\n" % (len(JPEG), JPEG)
    kind = {"Content-Type": "multipart/x-mixed-replace;boundary=1234567890"}
    with serving(lambda request: request.chunked(itertools.repeat(part), 0.05, **kind)) as server:
        frames = frames_of(f"{server.url}/stream", 3)
    assert [(frame.live, frame.epoch, number_shown(frame)) for frame in frames] == [(True, 0, 6)] * 3


def test_a_snapshot_is_polled_and_tracked():
    with serving(lambda request: request.whole(JPEG, **{"Content-Type": "image/jpeg"})) as server:
        assert [frame.live for frame in frames_of(f"{server.url}/snap.cgi")] == [False]
        frames = frames_of(f"{server.url}/snap.cgi", 8, live=True, fps=5, method="ranked", size=None)
    assert frames[-1].time / frames[-1].index == pytest.approx(0.2, abs=0.06)
    assert len({(frame.epoch, frame.proposals.ids[0]) for frame in frames}) == 1


@pytest.fixture
def segments(tmp_path):
    encode(tmp_path / "a.m3u8", 40, hls_time="1", hls_list_size="0")
    return [(tmp_path / f"a{number}.ts").read_bytes() for number in range(4)]


def playlist(numbers, *lines):
    head = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", f"#EXT-X-MEDIA-SEQUENCE:{numbers[0]}", *lines]
    return "\n".join([*head, *(f"#EXTINF:1,\na{number}.ts" for number in numbers), ""]).encode()


def test_live_hls_is_paced_and_gives_each_frame_once(segments):
    """Segments take longer than the stall timeout, and the server fails for a while."""
    times = []

    def answer(request):
        times.append(time.monotonic())
        elapsed = times[-1] - times[0]
        if request.path.endswith(".ts"):
            request.whole(segments[int(request.path[2])])
        elif 1.5 < elapsed < 1.9:
            request.whole(b"", 503)
        else:
            request.whole(playlist(range(min(4, 1 + int(elapsed)))))

    with serving(answer) as server:
        frames = objectness.stream(
            f"{server.url}/a.m3u8", "bing", size=64, stall_timeout=0.5, timeout=PATIENCE
        )
        with contextlib.closing(frames):
            shown = list(itertools.takewhile(lambda number: number < 36, map(number_shown, frames)))
    assert shown == sorted(set(shown))
    assert len(shown) > 26


@pytest.mark.parametrize("served", [False, True])
def test_a_lost_segment_keeps_the_numbers(segments, tmp_path, served, caplog):
    (tmp_path / "a1.ts").unlink()

    def answer(request):
        path = tmp_path / request.path[1:]
        request.whole(*[path.read_bytes()] if path.exists() else [b"", 404])

    with serving(answer) as server:
        frames = frames_of(f"{server.url if served else tmp_path}/a.m3u8")
    assert [frame.index for frame in frames] == [*range(10), *range(20, 40)]
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("muxer", [{"hls_segment_type": "fmp4"}, {"hls_flags": "single_file"}])
def test_other_kinds_of_segment(tmp_path, muxer, caplog):
    encode(tmp_path / "a.m3u8", 40, hls_time="1", hls_list_size="0", **muxer)
    with serving(lambda request: request.ranged((tmp_path / request.path[1:]).read_bytes())) as server:
        assert [number_shown(frame) for frame in frames_of(f"{server.url}/a.m3u8")] == list(range(40))
    assert not caplog.text


def test_the_best_variant_and_encrypted_segments(segments):
    key, variant = bytes(range(16)), "#EXT-X-STREAM-INF:BANDWIDTH=1,RESOLUTION={}\n{}.m3u8\n"
    files = {
        "/all.m3u8": f"#EXTM3U\n{variant.format('16x12', 'small')}{variant.format('160x120', 'a')}".encode(),
        "/a.m3u8": playlist(range(4), '#EXT-X-KEY:METHOD=AES-128,URI="key"') + b"#EXT-X-ENDLIST\n",
        "/key": key,
    }
    for number, data in enumerate(segments):
        files[f"/a{number}.ts"] = AES.new(key, AES.MODE_CBC, number.to_bytes(16, "big")).encrypt(
            pad(data, 16)
        )
    with serving(lambda request: request.whole(files[request.path])) as server:
        assert [number_shown(frame) for frame in frames_of(f"{server.url}/all.m3u8")] == list(range(40))


def test_https_is_verified_before_the_token_is_sent(tmp_path, monkeypatch):
    data, authority = write_clip(tmp_path / "a.mp4").read_bytes(), trustme.CA()
    authority.cert_pem.write_to_path(trusted := tmp_path / "authority.pem")
    with serving(lambda request: request.ranged(data), authority.issue_cert("127.0.0.1")) as server:
        url = f"{server.url}/a.mp4?token=s3cret"
        with pytest.raises(ObjectnessError, match=r"certificate is not trusted.*SSL_CERT_FILE"):
            frames_of(url, timeout=None)
        assert not server.requests
        assert len(frames_of(url, input_options={"ca_file": str(trusted)})) == 40
        monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
        assert len(frames_of(url)) == 40
    with (
        serving(lambda request: request.ranged(data), authority.issue_cert("other.example")) as server,
        pytest.raises(ObjectnessError, match="mismatch"),
    ):
        frames_of(f"{server.url}/a.mp4")


@pytest.mark.parametrize("trusted", [False, True])
def test_rtsp_over_tls_is_verified(tmp_path, monkeypatch, trusted):
    authority, heard = trustme.CA(), []
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    monkeypatch.setattr(Handler, "handle", lambda request: heard.append(request.rfile.readline()))
    with serving(None, authority.issue_cert("127.0.0.1")) as server, pytest.raises(ObjectnessError):
        frames_of(server.url.replace("https", "rtsps") + "/s3cret", live=False)
    assert any(b"s3cret" in line for line in heard) == trusted


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_a_wrong_password_is_tried_once(scheme):
    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def answer(request):
        given = (request.headers["Authorization"] or " ").partition(" ")[2]
        if scheme == "Digest" and given:
            fields = urllib.request.parse_keqv_list(urllib.request.parse_http_list(given))
            right = fields["response"] == md5(md5("me", "cam", "p@ss"), "n", md5("GET", request.path))
        else:
            right = base64.b64decode(given) == b"me:p@ss"
        if right:
            request.whole(JPEG, **{"Content-Type": "image/jpeg"})
        else:
            request.whole(b"", 401, **{"WWW-Authenticate": f'{scheme} realm="cam", nonce="n"'})

    with serving(answer) as server:
        assert frames_of(server.url.replace("//", "//me:p%40ss@") + "/snap")
        server.requests.clear()
        with pytest.raises(ObjectnessError, match="401"):
            frames_of(server.url.replace("//", "//me:wrong@") + "/snap", timeout=1.5)
    assert sum("Authorization" in headers for _, headers in server.requests) == 1


def test_private_headers_stay_with_their_host(short_clip):
    with (
        serving(lambda request: request.whole(short_clip.read_bytes())) as other,
        serving(lambda request: request.whole(b"", 302, Location=f"{other.url}/a.mp4")) as own,
    ):
        options = {"headers": "Authorization: Bearer s3cret\r\n", "user_agent": "robot"}
        assert len(frames_of(f"{own.url}/a.mp4", input_options=options)) == 40
    for server, token in ((own, "Bearer s3cret"), (other, None)):
        assert {(sent["Authorization"], sent["User-Agent"]) for _, sent in server.requests} == {
            (token, "robot")
        }
