"""The line between a recipe's model that is fit to start from, and one that is too far from its original."""

from collections.abc import Mapping

# Sound int8 models have 25 to 45 dB.
MIN_SOUND_SNR_DB = 20.0
# The logits of a language model can move far and still mean the same, so its divergence in nats is judged instead.
MAX_SOUND_KL = 0.5


def describe_poor_figure(metrics: Mapping[str, float]) -> str | None:
    """Describe the figure of `Fidelity` or `Decoding` that shows a model to be poor. It is None if none does."""
    if metrics.get("kl", 0) > MAX_SOUND_KL:
        return f"kl is {metrics['kl']:.2g}, where a sound language model has under {MAX_SOUND_KL:g}"
    ratios = {name: value for name, value in metrics.items() if name.startswith("snr_db[")}
    worst_name = min(ratios, key=ratios.__getitem__, default=None)
    if worst_name is None or ratios[worst_name] >= MIN_SOUND_SNR_DB:
        return None
    output_name = worst_name.removeprefix("snr_db[").removesuffix("]")
    return f"{output_name!r} has {ratios[worst_name]:.1f} dB, where a sound model has over {MIN_SOUND_SNR_DB:g}"
