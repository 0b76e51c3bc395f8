"""Pipelines, which are models of several parts with a function that calls them.

`driver` runs such a function on one sample, and `recording` notes what its parts receive. `exports` recognises the
folders of encoders and decoders that optimum writes, for which the function is ours: `generation` has it, with
`settings`, `decoder_calls` and `log_mel`.
"""
