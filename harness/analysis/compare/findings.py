"""The record of what `harness compare` has found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.analysis.blame.attribution import LayerBlame
from harness.analysis.compare.accuracy import AccuracyChange, AccuracyMeter
from harness.analysis.compare.objects import ObjectChange
from harness.analysis.compare.outputs import OutputChange
from harness.core.errors import HarnessError
from harness.data.dataset import Dataset


class BytesChange(NamedTuple):
    """A size in the first model and in the second."""

    first: int
    second: int


class KernelLoss(NamedTuple):
    """What the usual int8 kernels of this processor do to a model that they make worse.

    Attributes:
        figures: The comparison with the outputs, the objects and the accuracy that those kernels give.
        output: The name of the output that shows the loss best.
    """

    figures: "Comparison"
    output: str


class ComparedData(NamedTuple):
    """What the two models run on.

    Attributes:
        name: What messages call the data, or None for plain synthetic inputs.
        is_synthetic: Whether they are ours, and not the user's.
        is_lifelike: Whether the model can make sense of them, as it can of real data and of synthetic sentences.
        stream: For a recurrent model, the steps of a stream that is made of them.
        meter: The function that scores both models, if the right answers are known and are no labels of the samples.
    """

    name: str | None
    is_synthetic: bool
    is_lifelike: bool
    stream: Dataset | None = None
    meter: AccuracyMeter | None = None

    @property
    def is_plain_noise(self) -> bool:
        """Whether they are those of `data.Synthetic`, and no pictures, sentences or speech."""
        return self.name is None


@dataclass
class Comparison:
    """How a second model differs from a first.

    Attributes:
        data: What they ran on.
        samples: The number of samples that both models ran on.
        available_samples: The number of samples in the user's data, or None if they are not the user's.
        stream_steps: The length of the stream on which recurrent models were measured, or 0 if there was none.
        is_slow: Whether the models take so long that they ran on fewer samples than were wanted.
        sample_seconds: The time that both models together take for one sample, or 0 if it was not measured.
        is_rounded: Whether the second model is quantized or has 16-bit weights, which explains some noise.
        is_quantized: Whether it has integers of 8 bits or fewer, or rounds its activations.
        is_ir: Whether it is an OpenVINO IR.
        has_one_format: Whether both models have the same format, and so run on the same kernels.
        was_quantized: Whether the first model already computes with rounded activations.
        rounds_activations: Whether the second model does.
        is_calibrated: Whether it rounds them to ranges that it stores, as after static quantization.
        writes_texts: Whether the models are each an encoder and a decoder, whose outputs are a text and its scores.
        takes_pictures: Whether a folder of images can be the first model's data.
        has_channel_scales: Whether some weight of the second model has more than one scale.
        outputs: How far each output moved. It is empty if there is a `problem`.
        random_node: The name of a node of the first model that draws random numbers, if it has one.
        problem: Why the second model's outputs could not be compared, if they could not.
        decoding: For a language model, the figures of `checks.Decoding`.
        objects: For a detector, the counts of the objects that the second model loses and adds.
        accuracy: The task's metric for both models, if the data have labels.
        layers: The layers that cause the difference, with the most harmful first.
        ranked_samples: The number of samples on which those were ranked.
        interface: A phrase for each change of the interface, or None if that could not be read.
        weights: The same for the weights.
        file_bytes: The sizes of the models' files.
        peak_activation_bytes: Their peaks of activation memory, or None if those could not be measured.
        peak_condition: The sizes of the inputs that those peaks are for, if the first model leaves them free.
        kernel_loss: What the second model loses with the usual int8 kernels of this processor, if it loses much.
        conversion_fault: Sentences that blame the conversion to an IR, if that is wrong with nothing rounded too.
        notes: Sentences about the limits of the verdict.
        detail_notes: Sentences about the layers and the other details.
    """

    data: ComparedData
    samples: int = 0
    available_samples: int | None = None
    stream_steps: int = 0
    is_slow: bool = False
    sample_seconds: float = 0
    is_rounded: bool = True
    is_quantized: bool = False
    is_ir: bool = False
    has_one_format: bool = False
    was_quantized: bool = False
    rounds_activations: bool = False
    is_calibrated: bool = False
    writes_texts: bool = False
    takes_pictures: bool = False
    has_channel_scales: bool = False
    outputs: list[OutputChange] = field(default_factory=list)
    random_node: str | None = None
    problem: HarnessError | None = None
    decoding: Mapping[str, float] = field(default_factory=dict)
    objects: ObjectChange | None = None
    accuracy: AccuracyChange | None = None
    layers: list[LayerBlame] = field(default_factory=list)
    ranked_samples: int = 0
    interface: list[str] | None = None
    weights: list[str] | None = None
    file_bytes: BytesChange = field(default=BytesChange(0, 0))
    peak_activation_bytes: BytesChange | None = None
    peak_condition: str | None = None
    kernel_loss: KernelLoss | None = None
    conversion_fault: str | None = None
    notes: list[str] = field(default_factory=list)
    detail_notes: list[str] = field(default_factory=list)

    @property
    def in_use(self) -> "Comparison":
        """The figures that an application gets on this processor. They are these, unless its kernels lose much."""
        return self if self.kernel_loss is None else self.kernel_loss.figures

    @property
    def has_unused_samples(self) -> bool:
        """Whether the user's data have more samples than the models ran on."""
        return self.available_samples is not None and self.available_samples > self.samples

    @property
    def output_with_quantized_classes(self) -> OutputChange | None:
        """The first output whose class numbers the second model has made fractions of, if there is one."""
        return next((output for output in self.outputs if output.has_quantized_classes), None)

    @property
    def is_random(self) -> bool:
        """Whether random numbers may have moved the outputs. The inputs of some models turn those off."""
        if self.random_node is None:
            return False
        waveforms = [output.waveform for output in self.outputs if output.waveform is not None]
        if not waveforms:
            return True  # Only a model of sound is run twice to find out.
        return any(waveform.own_distance_db != 0 for waveform in waveforms)

    @property
    def ignores_inputs(self) -> bool:
        """Whether the first model gives one answer for all synthetic samples, with no logits behind it to go by."""
        are_constant = all(output.is_constant and output.inner_snr_db is None for output in self.outputs)
        # A language model gives an answer for each token, so even one sample of it tells something.
        return are_constant and self.data.is_synthetic and not self.decoding

    @property
    def finds_nothing(self) -> bool:
        """Whether one of several outputs is a score that says no to all samples, and those are not like real ones."""
        unsure_outputs = [output for output in self.outputs if not output.is_sure]
        says_no = any(output.is_blank or output.saturated_snr_db is not None for output in unsure_outputs)
        return says_no and len(self.outputs) > 1 and not self.data.is_lifelike
