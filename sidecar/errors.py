"""The one exception whose text is meant for the user."""


class UserError(Exception):
    """Something the user can mend. It is printed without a traceback."""
