"""Wording that the accounts and the pictures share."""


def counted(count: int, noun: str, plural: str = "s") -> str:
    """A number with its noun.

    >>> counted(1, "track"), counted(1200, "fix", "es")
    ('1 track', '1,200 fixes')
    """
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def duration(seconds: float) -> str:
    """A time span, in the largest unit of which there are at least two.

    >>> duration(90), duration(5400), duration(259_200)
    ('90 s', '90 min', '3 days')
    """
    for unit, size in ("days", 86_400), ("h", 3_600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def distance(metres: float, crs: object = True) -> str:
    """A length to three figures. It has no unit where the layer's `crs` is None.

    >>> distance(1250), distance(87.65), distance(1250, None)
    ('1.25 km', '87.7 m', '1,250')
    """
    unit = "" if crs is None else " km" if metres >= 1000 else " m"
    value = metres / 1000 if unit == " km" else metres
    return f"{value:,.0f}{unit}" if value >= 100 else f"{value:.3g}{unit}"
