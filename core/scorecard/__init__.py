"""From many columns and fine bins to a model that a committee can read. Read in this order:

options, rules                   what the options mean, and bins that were set by hand or approved earlier
main_effects, alone              the quick additive fits that every choice is based on
elimination, selection           choosing the columns
curve, dropped                   how well each number of them does, and why the others went
shapes, classing, coarsening     merging fine bins into few
narrowing, narrowed              those choices in order, for one fold
tiny_bins, contents, points      what each bin holds, and its whole points
characteristics                  the analysis of each bin
"""
