"""The kinds of target: classes and a number. Each gives its losses, policy, metrics and evidence."""
