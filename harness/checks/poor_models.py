"""The line between a recipe's model that is fit to start from, and one that is too far from its original."""

from collections.abc import Mapping

# Sound int8 models have 25 to 45 dB.
MIN_SOUND_SNR_DB = 20.0
# Little is left of an output below this, whatever kind it is.
MIN_USABLE_SNR_DB = 5.0
# The logits of a language model can move far and still mean the same, so its divergence in nats is judged instead.
# This much raises the perplexity by about a quarter.
MAX_SOUND_KL = 0.25
# An output with a class for each pixel or token is poor if more than this share of its classes differ.
MAX_SOUND_CHANGED_SHARE = 0.1


def describe_divergence(metrics: Mapping[str, float]) -> tuple[str, float]:
    """Name the figure of `Decoding` by which a language model is judged, and give its value.

    That is `kl`, which is of cached decoding. A full pass can be much worse, which shows in `cache_kl` alone.
    """
    kl = metrics["kl"]
    both = kl + metrics.get("cache_kl", 0)
    if kl <= MAX_SOUND_KL < both:
        return "kl plus cache_kl", both
    return "kl", kl


def may_overstate_harm(metrics: Mapping[str, float]) -> bool:
    """Return whether a poor figure is a ratio, and is high enough for some kinds of output to be sound."""
    ratios = _get_telling_ratios(metrics)
    return bool(ratios) and min(ratios.values()) >= MIN_USABLE_SNR_DB


def describe_poor_figure(metrics: Mapping[str, float]) -> str | None:
    """Describe the figure of `Fidelity` or `Decoding` that shows a model to be poor. It is None if none does."""
    if "kl" in metrics:
        name, divergence = describe_divergence(metrics)
        if divergence > MAX_SOUND_KL:
            return f"{name} is {divergence:.2g}, where a sound language model has under {MAX_SOUND_KL:g}"
    output_name = find_poor_output(metrics)
    if output_name is None:
        return None
    if metrics[f"snr_db[{output_name}]"] < 0:
        return f"{output_name!r} has more noise than signal"
    # Just under the line, it must not be rounded up to that.
    snr_db = min(metrics[f"snr_db[{output_name}]"], MIN_SOUND_SNR_DB - 0.1)
    return f"{output_name!r} has {snr_db:.1f} dB, where most sound models have over {MIN_SOUND_SNR_DB:g}"


def describe_poor_classes(
    metrics: Mapping[str, float], reported: Mapping[str, float], max_share: float = MAX_SOUND_CHANGED_SHARE
) -> str | None:
    """Describe an output of `Fidelity` with a class for each pixel or token, if over `max_share` of those differ."""
    for output_name in list_outputs(metrics, "mismatches"):
        changed_share = reported.get(f"flips[{output_name}]", 0)
        if changed_share > max_share:
            return f"{changed_share:.0%} of the classes in {output_name!r} differ"
    return None


def find_poor_output(metrics: Mapping[str, float]) -> str | None:
    """Return the name of the output that has the lowest ratio in `Fidelity`, or None if that ratio is sound."""
    ratios = _get_telling_ratios(metrics)
    worst_name = min(ratios, key=ratios.__getitem__, default=None)
    if worst_name is None or ratios[worst_name] >= MIN_SOUND_SNR_DB:
        return None
    return worst_name


def _get_telling_ratios(metrics: Mapping[str, float]) -> dict[str, float]:
    """Return the ratio of each output by its name, unless it holds classes, whose numbers are only names."""
    class_outputs = list_outputs(metrics, "mismatches")
    return {name: metrics[f"snr_db[{name}]"] for name in list_outputs(metrics, "snr_db") if name not in class_outputs}


def list_outputs(metrics: Mapping[str, float], figure: str) -> list[str]:
    """Return the names of the outputs that have a figure, such as "logits" for `snr_db[logits]`."""
    prefix = f"{figure}["
    return [name.removeprefix(prefix).removesuffix("]") for name in metrics if name.startswith(prefix)]
