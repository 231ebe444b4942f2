"""A package, so that one browser serves these tests and is closed after the last of them."""
