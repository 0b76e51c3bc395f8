"""`harness compare`, which says how a second model differs from a first, with no baseline.

`comparison` fills in the record of `findings` for a `model_pair`. `measuring` finds how far each output moved, with
`outputs` and `class_scores`, and `generation` does so for an encoder and a decoder. `inner_logits`, `confident_values`,
`masks`, `ctc` and `waveforms` measure outputs whose own ratio says little. `grading` says what those figures mean, and
`verdict` sums them up, with the notes of `limits` and `usual_kernels`. `layers`, `parts` and `non_finite` find the
cause, and `structure` says what changed in the interface and the weights.
"""
