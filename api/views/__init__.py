"""What the API and the dashboard show of the stored rows.

The command line reads answers back through the `*_answers` modules, so nothing that they import may load
FastAPI, NumPy or the store.
"""
