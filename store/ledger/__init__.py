"""The ledger keeps jobs, tasks and attempts as rows. It is the truth, and the broker only wakes workers."""
