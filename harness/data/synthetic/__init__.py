"""`data.Synthetic`, which makes up inputs that fit a model.

`plan` decides the shape, the range and the kind of values of each input, `values` makes those, and `dataset` is the
class.
"""
