"""The support vector machine itself: kernels, the solver and scoring."""
