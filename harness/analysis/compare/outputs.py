"""The record of how far one output of a second model lies from that of the first."""

from dataclasses import dataclass

from harness.analysis.compare.class_scores import (
    ScoreChange,
)
from harness.analysis.compare.ctc import TextChange
from harness.analysis.compare.masks import WeakClass
from harness.analysis.compare.neighbours import NeighbourChange
from harness.analysis.compare.waveforms import WaveformChange
from harness.analysis.noise import to_snr_db
from harness.checks.poor_models import MIN_SOUND_SNR_DB

# Ratios above this count as this. It is far beyond float32 noise in a deep network.
MAX_SNR_DB = 100.0
# A conversion, or fp16, mostly stays above this.
FLOAT_NOISE_DB = 55.0
# A slice of a sound output is named if it is below this, as scores are that share a scale with boxes.
LOST_SLICE_DB = 6
# Below this, the noise in a picture is over a third of all that the first model does to it.
_MIN_SOUND_EDIT_DB = 10


@dataclass(frozen=True)
class OutputChange:
    """How far one output moved. The fields are the keys of an output in the command's JSON.

    Attributes:
        output: Its name in the first model.
        snr_db: Its signal-to-noise ratio, up to 100. For classes or text, each value that differs is one unit of noise.
        top_class_changed: The share of samples or tokens whose top class or text changed, or None if it has none.
        is_discrete: Whether it is a text, or a class for each sample, pixel or token, which is either the same or not.
        typical_error: For floats, the root mean square of the difference, in the output's own unit.
        worst_slice: The name of a slice that is far worse than the whole, if there is one.
        worst_slice_snr_db: That slice's ratio.
        coarse_step: The step to which the second model rounds it, if that is too coarse for a column of scores in it.
        scores: For the scores of classes, the figures that say what the noise does to them.
        end_class: For the steps of a written sequence, the class that ends it. No figure counts the steps after that.
        has_quantized_classes: Whether it is a detector's class numbers, to which the second model gives fractions.
        is_yes_or_no: Whether each of its values is an answer of its own, which is yes from 0.5.
        is_blank: Whether both models leave it next to 0 on every sample.
        is_quiet: Whether it is a sigmoid that both models leave under 0.5 on every sample.
        is_decoded: Whether it is graded by the objects that a detector's decoder has read from it.
        is_state: Whether it is a state that a stream has fed back, so that the other outputs show what its noise does.
        is_feature_map: Whether it is under 20 dB, and is a map of many channels that later layers of the model read.
        is_constant: Whether the first model gives the very same values for each of several samples.
        is_sure: Whether both models give one class all of the probability on every sample, and it is the same class.
        saturated_snr_db: For such an output, or a sigmoid that next to never says yes, the ratio of its logits.
        candidate_snr_db: For a detector that selects nothing, the ratio of the boxes and scores that it selects from.
        confident_snr_db: For poor numbers, their ratio where a confidence beside them is high, or in their best rows.
        peak_snr_db: For a poor heat map that keeps each of its peaks, their ratio.
        spread_db: For a few numbers that are no class scores, the ratio of their spread over the samples to the noise.
            Scores that all lie near 3 have a good `snr_db` even if the noise swamps what they tell.
        swapped_pairs: For one number from each sample, the share of the pairs of samples whose order changes.
        crossed_share: For such a number that lies mostly next to 0 or to 1, the share that moves across 0.5.
        jump_share: For plain numbers, the share whose error is over `typical_error`. It is a third for Gaussian noise.
        changed_whole_numbers: For values that gather at whole numbers, the share that rounds to another.
        overlap: For a large sigmoid, the share of the places over 0.5 in either model that are over 0.4 in both.
        weak_class: For such a sigmoid with a few classes, one whose overlap is far under that of the whole.
        mean_iou: For a class at each pixel, the mean IoU of the two models' masks, over the classes that are not rare.
        changed_rare_tags: For a tagger, the share that changed of the tokens to which either model gives a rarer tag.
        changed_spans: For the start or the end of an answer, the share of the samples whose whole span changed.
        kept_tags: For a sigmoid of many labels, the share of each sample's five best that stay among its five best.
        psnr_db: For a picture, its PSNR against the first model's.
        worst_psnr_db: That of the noisiest sample.
        edit_snr_db: For a picture of an input's shape, the ratio of what the first model changes in that to the noise.
        cosine: For embeddings, the mean cosine between the vectors of the two models.
        neighbours: For embeddings of samples that are like real ones, how far the cosines between those moved.
        texts: For the frames of a recognizer, how far the texts that they spell differ.
        waveform: For the sound of a synthesizer, the figures of its spectrogram.
    """

    output: str
    snr_db: float
    top_class_changed: float | None = None
    is_discrete: bool = False
    typical_error: float | None = None
    worst_slice: str | None = None
    worst_slice_snr_db: float | None = None
    coarse_step: float | None = None
    scores: ScoreChange | None = None
    end_class: int | None = None
    has_quantized_classes: bool = False
    is_yes_or_no: bool = False
    is_blank: bool = False
    is_quiet: bool = False
    is_decoded: bool = False
    is_state: bool = False
    is_feature_map: bool = False
    is_constant: bool = False
    is_sure: bool = False
    saturated_snr_db: float | None = None
    candidate_snr_db: float | None = None
    confident_snr_db: float | None = None
    peak_snr_db: float | None = None
    spread_db: float | None = None
    swapped_pairs: float | None = None
    crossed_share: float | None = None
    jump_share: float | None = None
    changed_whole_numbers: float | None = None
    overlap: float | None = None
    weak_class: WeakClass | None = None
    mean_iou: float | None = None
    changed_rare_tags: float | None = None
    changed_spans: float | None = None
    kept_tags: float | None = None
    psnr_db: float | None = None
    worst_psnr_db: float | None = None
    edit_snr_db: float | None = None
    cosine: float | None = None
    neighbours: NeighbourChange | None = None
    texts: TextChange | None = None
    waveform: WaveformChange | None = None

    @property
    def inner_snr_db(self) -> float | None:
        """The ratio of the values behind it, if its own say too little."""
        if self.candidate_snr_db is not None:
            return self.candidate_snr_db
        return self.saturated_snr_db

    @property
    def is_edit_lost_in_noise(self) -> bool:
        """Whether the noise in a picture comes near to what the first model changes in it."""
        return self.edit_snr_db is not None and self.edit_snr_db < _MIN_SOUND_EDIT_DB

    @property
    def has_sound_peaks(self) -> bool:
        """Whether it is a heat map that is poor only between its peaks."""
        return self.peak_snr_db is not None and self.peak_snr_db >= MIN_SOUND_SNR_DB

    @property
    def has_lost_slice(self) -> bool:
        """Whether next to nothing is left of its worst slice."""
        return self.worst_slice_snr_db is not None and self.worst_slice_snr_db < LOST_SLICE_DB


def describe_discrete_output(name: str, changed_share: float) -> OutputChange:
    """Return the record of an output of classes or texts, of which this share differs."""
    return OutputChange(name, to_capped_snr_db(changed_share), changed_share, is_discrete=True)


def to_capped_snr_db(noise_to_signal: float) -> float:
    """Turn noise over signal into dB, up to `MAX_SNR_DB`."""
    snr_db = to_snr_db(noise_to_signal)
    return MAX_SNR_DB if snr_db is None else min(snr_db, MAX_SNR_DB)
