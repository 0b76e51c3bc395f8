"""The names that optimum gives the files of a model with a decoder, without their suffixes."""

ENCODER_STEM = "encoder_model"
DECODER_STEM = "decoder_model"
DECODER_WITH_PAST_STEM = "decoder_with_past_model"
# This file has both decoders under an If.
MERGED_DECODER_STEM = "decoder_model_merged"
