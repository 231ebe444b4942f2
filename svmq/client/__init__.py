"""The Python client. It always speaks to the API, whether that is remote or in this process."""
