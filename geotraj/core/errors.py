"""The one error that geotraj raises on purpose."""


class GeotrajError(Exception):
    """Bad input or a bad option. The message is one sentence that says what to do."""
