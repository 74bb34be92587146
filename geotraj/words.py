"""Wording that the accounts and the pictures share."""


def counted(count: int, noun: str, plural: str = "s") -> str:
    """A number with its noun.

    >>> counted(1, "track"), counted(1200, "fix", "es")
    ('1 track', '1,200 fixes')
    """
    return f"{count:,} {noun}{'' if count == 1 else plural}"
