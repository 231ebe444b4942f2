"""Whether tonight's rows are like the training rows, and whether a run may be published."""
