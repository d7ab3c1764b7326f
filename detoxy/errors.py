"""The error that a user can put right."""


class UserError(Exception):
    """Shown as one line, with no traceback. Say what was given and what was expected."""
