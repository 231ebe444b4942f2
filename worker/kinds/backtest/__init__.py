"""A back-test: read the outcomes, index them, search the published runs for them, and judge."""
