"""The two checks of task metrics, such as top-1 and mAP.

`accuracy` scores a model against the dataset's labels, and `agreement` against the original's predictions. `base` has
the options and tolerances that they share, `scoring` calls the metrics, and `samples` finds a sample's inputs and name.
"""
