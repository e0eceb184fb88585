"""The errors that reach users as one line."""


class HeteroError(Exception):
    """A failure whose message names the cause and needs no traceback."""


class InputError(HeteroError, ValueError):
    """A file or setting that cannot be used."""
