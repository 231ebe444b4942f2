"""The additive model: a sum of lookup tables on one, two or three binned columns.

It is a generalised additive model with interactions, fitted as a kernel method. Each table has a Gaussian
prior that keeps it smooth, and the priors' variances are learned by marginal likelihood. Read in this order:

    bins, tables, predictor           the fitted model, and how it scores
    binned, fitted_rows               the job's binned rows, and those that one fit uses
    kernels, axes, space              the prior on a table, written as features with variances
    structure, marginal_likelihood    choosing the tables and their priors' weights, on a sample
    proposals, crossings              the candidate pairs and triples, and the sparse ones of many levels
    objective, solving, monotonic     fitting the tables' values, on all the rows
    descent, curvature, newton        the optimiser and its preconditioners
    fitting, passes, trainer          those steps in order, with pauses between them
"""
