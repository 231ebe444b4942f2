"""How each of our errors travels over HTTP, as an RFC 9457 problem type."""

from typing import NamedTuple

from svmq.core import errors


class Problem(NamedTuple):
    error: type[errors.SvmqError]
    name: str
    title: str
    status: int

    @property
    def uri(self) -> str:
        return f"urn:svmq:problem:{self.name}"


# A subclass comes before its base class, since the first match is used.
PROBLEMS = (
    Problem(errors.AuthenticationError, "unauthenticated", "A valid API key is needed", 401),
    Problem(errors.ForbiddenError, "forbidden", "Not permitted", 403),
    Problem(errors.ConflictError, "conflict", "Conflicts with the present state", 409),
    Problem(errors.UsageError, "usage", "Invalid request", 422),
    Problem(errors.NotFoundError, "not-found", "Not found", 404),
    Problem(errors.TooLargeError, "too-large", "Too large", 413),
    Problem(errors.InputError, "input", "Input refused", 422),
    Problem(errors.JobFailedError, "job-failed", "The job failed", 409),
    Problem(errors.HeldError, "held", "Held by a gate", 409),
    Problem(errors.BusyError, "busy", "Too many jobs are waiting", 429),
    Problem(errors.UnreachableError, "unavailable", "Service unavailable", 503),
    Problem(errors.SvmqError, "internal", "Internal error", 500),
)


def problem_of(error: errors.SvmqError) -> Problem:
    return next(problem for problem in PROBLEMS if isinstance(error, problem.error))
