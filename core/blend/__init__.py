"""The default model: lookup tables, and a Laplacian SVM in a geometry learned from them."""
