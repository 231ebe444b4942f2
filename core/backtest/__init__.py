"""Judging the decisions that were published, by the outcomes that came later."""
