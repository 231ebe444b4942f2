"""A Laplacian SVM that joins the tables in a blend, in a geometry that is learned from them."""
