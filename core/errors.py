"""One small family of errors, split by what the caller can do about them."""


class SvmqError(Exception):
    """A failure with a message written for the user. Any other exception is a bug.

    `summary` is what may go into a log or an alert. Give one wherever the message quotes a customer's value
    or a database driver.
    """

    def __init__(self, message: str = "", summary: str | None = None) -> None:
        super().__init__(message)
        self.summary = message if summary is None else summary

    @property
    def detail(self) -> str:
        """This is the whole message, with NUL escaped so that PostgreSQL can store it."""
        return str(self).replace("\0", "\\0")


class UsageError(SvmqError):
    """An option or setting is impossible, whatever the data."""


class InputError(SvmqError):
    """The data cannot be used as it is, so no retry can help.

    The message may quote a cell. `summary` never does, so it may go into a log or an alert.
    """

    def __init__(self, message: str, summary: str = "The input cannot be used.") -> None:
        super().__init__(message, summary)


class UnreadableError(InputError):
    """A file cannot be read at all, for a cause that quotes nothing from it."""

    def __init__(self, message: str) -> None:
        super().__init__(message, message)


class NotFoundError(InputError):
    """No job, model, data set or dead letter has that name."""

    def __init__(self, message: str) -> None:
        super().__init__(message, message)


class ConflictError(UsageError):
    """The request does not fit the present state, such as cancelling a finished job."""


class NumericalError(InputError):
    """These settings give no usable fit on this data: an overflow, or an impossible hard margin."""


class TooLargeError(InputError):
    """A request is past a stated limit."""


class AuthenticationError(UsageError):
    """The API key is absent, unknown or revoked."""


class ForbiddenError(UsageError):
    """The key's role, or the operator's list of allowed places, does not permit this."""


class JobFailedError(SvmqError):
    """A job failed or was cancelled, and published nothing."""


class HeldError(SvmqError):
    """A gate stopped a run from being published, or a version from being promoted."""


class UnreachableError(SvmqError):
    """The service, its database or its storage does not answer. Trying later may help."""


class BusyError(UnreachableError):
    """Too many jobs are waiting already."""


class NoRiskyLabelError(UsageError):
    """A feature that needs a binary model was requested for a multiclass one."""
