"""One module or package for each kind of job: plan it, run its tasks, finish it."""
