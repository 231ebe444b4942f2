"""Where users' rows come from, and where their scores go.

`place.py` says what a kind of place must do, and `places.py` lists the kinds.
"""
