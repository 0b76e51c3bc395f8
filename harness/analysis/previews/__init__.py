"""The samples that changed most, as people would look at them. A run gathers them only with `--harness-samples`.

`choosing` finds the samples, `predictions` puts each model's result into words, boxes or a mask, and `pictures` draws
the inputs.
"""
