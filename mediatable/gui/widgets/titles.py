"""Display titles of concepts and fields. Queries, sorts and exports use the stored names."""

from mediatable.library.entities.fields import Field
from mediatable.library.entities.rankings import COLUMN_PREFIXES

CONCEPT_TITLES = {
    "diningtable": "Dining table",
    "pottedplant": "Potted plant",
    "tvmonitor": "TV monitor",
}
"""The PASCAL VOC class names that omit a space."""
MAP_TITLES = {"map/x": "Map x", "map/y": "Map y"}


def get_concept_title(concept: str) -> str:
    """Return the display title of the stored name `concept`."""
    title = CONCEPT_TITLES.get(concept) or concept.replace("_", " ").strip() or concept
    return title.capitalize() if title.islower() else title


def get_field_title(field: Field) -> str:
    """Return the display title of `field`. Bucket names and search texts keep their spelling."""
    if field.name == "megapixels":  # Its table column shows both dimensions.
        return "Megapixels"
    if field.spec:
        return get_concept_title(field.spec.title or field.name)
    if field.key in MAP_TITLES:
        return MAP_TITLES[field.key]
    if not field.key.startswith("score/ranking/"):
        return get_concept_title(field.name)
    if field.name.startswith(prefix := COLUMN_PREFIXES["phrase"]):
        return f"“{field.name.removeprefix(prefix)}”"
    if field.name.startswith(prefix := COLUMN_PREFIXES["bucket"]):
        return field.name.removeprefix(prefix)
    return get_concept_title(field.name)
