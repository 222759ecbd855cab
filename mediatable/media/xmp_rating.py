"""The user's rating in XMP, with a mark that tells it from one that another program wrote."""

from contextlib import suppress

from mediatable.media.xmp import Xmp

RATING = "xmp:Rating"
ADDED_RATING = "mediatable:addedRating"
WINDOWS_RATING = "MicrosoftPhoto:Rating"
WINDOWS_PERCENTS = {1: "1", 2: "25", 3: "50", 4: "75", 5: "99"}


def read_rating(xmp: Xmp) -> int | None:
    """Return the rating in `xmp`, from -1 to 5, or None if it has no valid one."""
    with suppress(ValueError):
        if -1 <= (rating := float(xmp.get_value(RATING) or "")) <= 5:
            return round(rating)
    return None


def read_added_rating(xmp: Xmp) -> int | None:
    """Return the rating that `write_rating` added to `xmp`, unless it has been changed since."""
    text = xmp.get_value(ADDED_RATING)
    return rating if text and text == str(rating := read_rating(xmp)) else None


def write_rating(xmp: Xmp, rating: int | None, is_added: bool = True) -> None:
    """Set the rating of `xmp`, or remove it with None. `is_added` marks it as the user's."""
    if rating is None:
        for name in (RATING, WINDOWS_RATING):
            xmp.remove_property(name)
    elif rating != read_rating(xmp):
        xmp.set_value(RATING, str(rating))
        if xmp.has_property(WINDOWS_RATING):
            xmp.set_value(WINDOWS_RATING, WINDOWS_PERCENTS.get(rating, "0"))
    if is_added and rating is not None:
        xmp.set_value(ADDED_RATING, str(rating))
    else:
        xmp.remove_property(ADDED_RATING)


def remove_added_rating(xmp: Xmp) -> None:
    """Remove the rating of `xmp` if `write_rating` added it."""
    if read_added_rating(xmp) is not None:
        write_rating(xmp, None)
