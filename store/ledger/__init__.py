"""The ledger: jobs, their tasks and every attempt, as rows. It is the truth; the broker only rings."""
