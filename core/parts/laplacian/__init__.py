"""Local SVMs with the Laplacian kernel, which join the tables in a blend.

Read the files in this order:

    geometry.py    the distance between rows, which is learned from the tables
    regions.py     cutting the rows into regions
    problems.py    what each region's SVM is asked to fit
    fitting.py     fitting some of the regions, with pauses
    svm.py         one region's margins and contributions, whose loops are in loops.py
    predictor.py   all the regions together
"""
