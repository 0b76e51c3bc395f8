"""The switches that keep the model libraries from sending telemetry."""

import os

_SWITCHES = ("ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT", "NNCF_CI", "HF_HUB_DISABLE_TELEMETRY")


def turn_off() -> None:
    """Set every switch that the user has not. Child processes inherit them."""
    for switch in _SWITCHES:
        os.environ.setdefault(switch, "1")
