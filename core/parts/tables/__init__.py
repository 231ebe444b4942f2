"""The additive kernel: an SVM over sums of one-, two- and three-column kernels, kept as lookup tables."""
