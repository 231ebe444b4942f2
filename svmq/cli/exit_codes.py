"""The exit code with which each of our errors ends a command."""

from svmq.core import errors

EXIT_CODES: dict[type[errors.SvmqError], int] = {
    errors.SvmqError: 1,
    errors.UsageError: 2,  # Typer ends with this one too, at a command line that it cannot parse.
    errors.InputError: 3,
    errors.JobFailedError: 4,
    errors.HeldError: 5,
    errors.UnreachableError: 6,
}


def exit_code_of(error: errors.SvmqError) -> int:
    """Return the code of the error's class, or else of its nearest ancestor in `EXIT_CODES`."""
    return next(EXIT_CODES[kind] for kind in type(error).__mro__ if kind in EXIT_CODES)
