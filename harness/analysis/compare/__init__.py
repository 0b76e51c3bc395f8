"""`harness compare`, which says how a second model differs from a first, with no baseline.

`comparison` fills in the record of `findings`. `outputs` and `class_scores` measure how far each output moved, and
`generation` gets the outputs of an encoder and a decoder. `inner_logits`, `confident_values` and `waveforms` measure
outputs whose own ratio says little. `grading` says what those figures mean, and `verdict` sums them up. `layers` and
`parts` find the cause, and `structure` says what changed in the interface and the weights.
"""
