"""Which of a user's input options nothing has used. PyAV does not say."""

import io
from collections.abc import Mapping

import av

# A nonsensical value shows whether a demuxer knows an option, unless it takes any text. Those are listed,
# as are the options of protocols, which could not be asked without reaching the network.
_CAMERA = "pixel_format input_format framerate video_size standard vcodec"
_SOCKET = "timeout rw_timeout listen listen_timeout recv_buffer_size tcp_nodelay local_addr local_port"
_TLS = "tls_verify ca_file cert_file key_file verifyhost"
_UDP = "buffer_size fifo_size overrun_nonfatal localaddr localport pkt_size reuse sources block timeout"
LISTED = {
    "": "format_whitelist codec_whitelist protocol_whitelist protocol_blacklist",
    **dict.fromkeys(["video4linux2", "avfoundation", "dshow", "rawvideo", "image2", "x11grab"], _CAMERA),
    **dict.fromkeys(["rtsp", "rtsps", "tls"], f"user_agent localaddr {_TLS}"),
    **dict.fromkeys(["udp", "rtp", "sdp"], _UDP),
    **dict.fromkeys(["rtmp", "rtmps"], f"rtmp_app rtmp_buffer rtmp_live rtmp_playpath {_SOCKET} {_TLS}"),
    "srt": f"mode latency rcvlatency passphrase pbkeylen streamid transtype connect_timeout {_SOCKET}",
    "tcp": _SOCKET,
    "file": "follow blocksize seekable",
}


def unused(given: Mapping[str, str], demuxer: av.ContainerFormat, scheme: str) -> list[str]:
    name = demuxer.name.partition(",")[0]
    listed = {option for owner in ("", name, scheme) for option in LISTED.get(owner, "").split()}
    doubted = [option for option in given if option not in listed]
    if not doubted or _is_rejected(name, demuxer.no_file, given):
        return []
    return [option for option in doubted if not _is_rejected(name, demuxer.no_file, {**given, option: "?"})]


def _is_rejected(demuxer: str, no_file: bool, options: Mapping[str, str]) -> bool:
    try:
        av.open("nothing:" if no_file else io.BytesIO(), "r", demuxer, dict(options)).close()
    except (av.FFmpegError, OSError) as error:
        return isinstance(error, av.error.ArgumentError)
    return False
