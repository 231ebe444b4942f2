"""How each of our errors travels over HTTP, as an RFC 9457 problem type, and how it ends a command."""

from typing import NamedTuple

from svmq.core import errors


class Problem(NamedTuple):
    error: type[errors.SvmqError]
    name: str
    title: str
    status: int
    exit_code: int

    @property
    def uri(self) -> str:
        return f"urn:svmq:problem:{self.name}"


# The more particular come first.
PROBLEMS = (
    Problem(errors.AuthenticationError, "unauthenticated", "A valid API key is needed", 401, 2),
    Problem(errors.ForbiddenError, "forbidden", "Not permitted", 403, 2),
    Problem(errors.ConflictError, "conflict", "Conflicts with the present state", 409, 2),
    Problem(errors.UsageError, "usage", "Invalid request", 422, 2),
    Problem(errors.NotFoundError, "not-found", "Not found", 404, 3),
    Problem(errors.TooLargeError, "too-large", "Too large", 413, 3),
    Problem(errors.InputError, "input", "Input refused", 422, 3),
    Problem(errors.JobFailedError, "job-failed", "The job failed", 409, 4),
    Problem(errors.HeldError, "held", "Held by a gate", 409, 5),
    Problem(errors.BusyError, "busy", "Too many jobs are waiting", 429, 6),
    Problem(errors.UnreachableError, "unavailable", "Service unavailable", 503, 6),
    Problem(errors.SvmqError, "internal", "Internal error", 500, 1),
)


def problem_of(error: errors.SvmqError) -> Problem:
    return next(problem for problem in PROBLEMS if isinstance(error, problem.error))
