"""From many columns and fine bins to a model that a committee can read. Read in this order:

rules             bins that were set by hand or approved earlier
main_effects      the quick additive fits that every choice here is based on
elimination       choosing the columns
shapes, classing  merging fine bins into few
narrowing         those choices in order, for one fold
dropped           why a column was not kept
points            whole points, and the characteristic analysis
"""
