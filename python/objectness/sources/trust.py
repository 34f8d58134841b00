"""Whose certificates are believed: the system's authorities, unless the input options say otherwise."""

import ssl
from collections.abc import Mapping

from objectness.errors import ObjectnessError

# Under FFmpeg's names.
TLS_OPTIONS = ("tls_verify", "ca_file", "cert_file", "key_file")


def tls_context(options: Mapping[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.get("ca_file"))
        if "cert_file" in options:
            context.load_cert_chain(options["cert_file"], options.get("key_file"))
    except OSError as error:
        given = " or ".join(name for name in TLS_OPTIONS[1:] if name in options)
        raise ObjectnessError(f"cannot use the input option {given}: {error.strerror}") from None
    if options.get("tls_verify", "1").lower() in ("0", "false"):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def ffmpeg_tls_options() -> dict[str, str]:
    """Older versions verify nothing by default, and PyAV's wheels look for authorities in the wrong place."""
    authorities = ssl.get_default_verify_paths().cafile
    return {"tls_verify": "1", **({"ca_file": authorities} if authorities else {})}


def untrusted(error: ssl.SSLCertVerificationError | None = None) -> str:
    return (
        f"its certificate {f'is not trusted ({error.verify_message})' if error else 'may not be trusted'}: "
        "name its authority in SSL_CERT_FILE or --input-option ca_file=FILE"
    )
