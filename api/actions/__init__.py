"""What a caller can change. A route and a page that offer the same thing call the same function here.

An action takes the store and the caller, and owns its transaction. The route or page has already checked the
caller's role, unless that depends on the kind of job. No other part of the API can move an alias, and
`lint-imports` checks that.
"""
