"""Proposals over ZeroMQ. docs/connecting/wire-format.md specifies the messages."""

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5555"
