"""Back-testing: comparing published scores with the outcomes that were observed later."""
