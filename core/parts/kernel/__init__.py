"""The classic kernel SVM, whose model is a weighted sum of kernel values at support vectors.

kernels, grid           the kernels, and the settings to try
trainer, paths          one training task, along a path of C values
solver/                 the SMO solver, which docs/solver.md describes
expansion, predictor    the fitted model
compute/                the compiled loops for kernel values
reasons/                Shapley values, which docs/reasons.md describes
"""
