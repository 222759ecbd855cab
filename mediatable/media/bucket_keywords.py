"""Buckets as XMP keywords that can be removed again, after other programs have rearranged them.

A bucket `animals/cats` is the path ("animals", "cats"). Its leaf goes in `KEYWORDS`, and the whole
path in the hierarchical lists. Other programs copy each list into the others, add a path's
ancestors to `KEYWORDS`, and split keywords at commas.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

type KeywordPath = tuple[str, ...]

KEYWORDS = "dc:subject"
HIERARCHICAL_KEYWORDS = "lr:hierarchicalSubject"
PATH_SEPARATORS = {
    HIERARCHICAL_KEYWORDS: "|",
    "digiKam:TagsList": "/",
    "MicrosoftPhoto:LastKeywordXMP": "/",
    "mediapro:CatalogSets": "|",
}
"""The hierarchical lists. Only the first is ever created; digiKam writes them all."""
ADDED_KEYWORDS = "mediatable:addedKeywords"
ADDED_PATHS = "mediatable:addedPaths"
RELEASED_PROPERTIES = (
    "mediatable:subject",
    "mediatable:hierarchicalSubject",
    "mediatable:TagsList",
)
"""What release 0.1.0 added to each list. exiftool mistakes these names for the lists themselves."""
KEPT_KEYWORDS = "mediatable:kept"
"""The picture's own keywords that would otherwise pass for parts of added paths."""
TRACKING_PROPERTIES = (ADDED_KEYWORDS, ADDED_PATHS, KEPT_KEYWORDS, *RELEASED_PROPERTIES)
KEYWORD_LISTS = (KEYWORDS, *PATH_SEPARATORS)
PREDICTED_ROOT = "Predicted by MediaTable"
"""A predicted bucket's path is listed a second time under this keyword."""


class ListProperties(Protocol):
    """The methods of `Xmp` for list properties."""

    def get_items(self, name: str) -> list[str]: ...
    def add_items(self, name: str, texts: Iterable[str]) -> None: ...
    def remove_items(self, name: str, texts: Collection[str]) -> None: ...
    def set_items(self, name: str, texts: Sequence[str]) -> None: ...


def set_bucket_keywords(
    xmp: ListProperties, buckets: Sequence[str], predicted: Collection[str] = ()
) -> None:
    """Make `buckets` the added keywords of `xmp`, marking those that are also in `predicted`."""
    paths = {name: _split_path(name.replace("|", "/"), "/") or (name,) for name in buckets}
    predicted_paths = {path for name, path in paths.items() if name in predicted}
    confirmed_paths = {path for name, path in paths.items() if name not in predicted}
    _set_added_paths(xmp, list(paths.values()), predicted_paths - confirmed_paths)


def get_added_buckets(xmp: ListProperties) -> tuple[list[str], list[str]]:
    """Return the buckets whose keywords were added to `xmp`, and the predicted ones among them."""
    paths, predicted_paths = _get_added_paths(xmp)
    return ["/".join(path) for path in paths], ["/".join(path) for path in predicted_paths]


def get_all_keywords(xmp: ListProperties) -> set[str]:
    """Return the flat keywords of `xmp`, and each level of its hierarchical ones."""
    return _get_components(_get_listed_paths(xmp)).union(xmp.get_items(KEYWORDS))


def add_own_keywords(xmp: ListProperties, keywords: Collection[str]) -> None:
    """Add those of `keywords` that `xmp` lacks to each of its lists, as the picture's own."""
    if not keywords:
        return
    existing_keywords = {" ".join(keyword.split()) for keyword in get_all_keywords(xmp)}
    keywords = [word for word in dict.fromkeys(keywords) if word not in existing_keywords]
    for name in KEYWORD_LISTS:
        if name == KEYWORDS or xmp.get_items(name):
            xmp.add_items(name, keywords)


def remove_predicted_keywords(xmp: ListProperties) -> None:
    """Remove the keywords of `xmp` that are marked as predicted, and their marks."""
    items = xmp.get_items(HIERARCHICAL_KEYWORDS) + xmp.get_items(ADDED_PATHS)
    if any(item.startswith(PREDICTED_ROOT) for item in items):
        paths, predicted_paths = _get_added_paths(xmp)
        if not xmp.get_items(ADDED_KEYWORDS):  # An import has made a path of each flat keyword.
            xmp.add_items(ADDED_PATHS, leaves := [path[-1] for path in predicted_paths])
            predicted_paths += [(leaf,) for leaf in leaves]
        _set_added_paths(xmp, [path for path in paths if path not in predicted_paths], ())


def inherit_added_keywords(source: ListProperties, target: ListProperties) -> None:
    """Track the added keywords of `source` in `target`, which made a path of each item."""
    paths = ["|".join(path) for path in _get_added_paths(source)[0]]
    target.add_items(ADDED_PATHS, dict.fromkeys(paths + source.get_items(ADDED_KEYWORDS)))
    target.add_items(KEPT_KEYWORDS, source.get_items(KEPT_KEYWORDS))


def adopt_added_keywords(xmp: ListProperties) -> None:
    """Make the confirmed added keywords of `xmp` the picture's own, and remove the predicted."""
    remove_predicted_keywords(xmp)
    for name in TRACKING_PROPERTIES:
        xmp.set_items(name, ())


def _split_path(text: str, separator: str) -> KeywordPath:
    return tuple(filter(None, map(str.strip, text.split(separator))))


def _get_paths(xmp: ListProperties, name: str, separator: str = "|") -> list[KeywordPath]:
    return list(filter(None, (_split_path(item, separator) for item in xmp.get_items(name))))


def _get_listed_paths(xmp: ListProperties) -> list[KeywordPath]:
    return [
        path
        for name, separator in PATH_SEPARATORS.items()
        for path in _get_paths(xmp, name, separator)
    ]


def _get_added_paths(xmp: ListProperties) -> tuple[list[KeywordPath], list[KeywordPath]]:
    """Return the paths that were added to `xmp`, and the predicted ones among them."""
    released_keywords, released_paths, released_tags = RELEASED_PROPERTIES
    tracked_paths = _get_paths(xmp, ADDED_PATHS) + _get_paths(xmp, released_paths)
    tracked_paths += _get_paths(xmp, released_tags, "/")
    tracked_keywords = xmp.get_items(ADDED_KEYWORDS) + xmp.get_items(released_keywords)
    # The visible mark counts too, as it outlives a program that drops unknown namespaces.
    predicted_paths = [
        path[1:]
        for path in tracked_paths + _get_paths(xmp, HIERARCHICAL_KEYWORDS)
        if path[0] == PREDICTED_ROOT and len(path) > 1
    ]
    paths = [path for path in tracked_paths if path[0] != PREDICTED_ROOT] + predicted_paths
    leaves = {path[-1] for path in paths}
    paths += [(keyword,) for keyword in tracked_keywords if keyword not in leaves]
    return list(dict.fromkeys(paths)), list(dict.fromkeys(predicted_paths))


def _split_at_commas(paths: Iterable[KeywordPath]) -> set[KeywordPath]:
    """Return the paths that darktable makes of those of `paths` that contain a comma."""
    texts = [text for path in paths if "," in (text := "|".join(path))]
    return {path for text in texts for part in text.split(",") if (path := _split_path(part, "|"))}


def _get_components(paths: Iterable[KeywordPath]) -> set[str]:
    return {component for path in paths for component in path}


def _set_added_paths(
    xmp: ListProperties, paths: Sequence[KeywordPath], predicted_paths: Collection[KeywordPath]
) -> None:
    """Replace the added paths of `xmp` by `paths`, of which `predicted_paths` get a mark."""
    own_keywords, own_paths = _find_own_keywords(xmp)
    own_components = _get_components(own_paths)
    flat_paths = [(keyword,) for keyword in own_keywords if keyword not in own_components]
    own_paths_and_keywords = {*own_paths, *flat_paths}
    marks = [
        (PREDICTED_ROOT, *path)
        for path in paths
        if path in predicted_paths and path not in own_paths_and_keywords
    ]
    listed_paths = list(dict.fromkeys([*paths, *marks]))
    list_names = [name for name in PATH_SEPARATORS if xmp.get_items(name)]
    if HIERARCHICAL_KEYWORDS not in list_names and any(len(path) > 1 for path in listed_paths):
        # darktable and digiKam ignore the flat list once this one exists.
        own_paths += flat_paths
        xmp.add_items(HIERARCHICAL_KEYWORDS, map("|".join, own_paths))
        list_names.append(HIERARCHICAL_KEYWORDS)
    for name in list_names:
        separator = PATH_SEPARATORS[name]
        valid_paths = {
            _split_path(separator.join(path), separator) for path in (*own_paths, *listed_paths)
        }
        items = {item: _split_path(item, separator) for item in xmp.get_items(name)}
        xmp.remove_items(name, [item for item, path in items.items() if path not in valid_paths])
        xmp.add_items(
            name, [separator.join(path) for path in listed_paths if path not in items.values()]
        )
    leaves, keywords = list(dict.fromkeys(path[-1] for path in paths)), xmp.get_items(KEYWORDS)
    components = _get_components(listed_paths)
    xmp.remove_items(KEYWORDS, set(keywords).difference(own_keywords, components))
    xmp.add_items(KEYWORDS, [leaf for leaf in leaves if leaf not in keywords])

    added_paths = [path for path in listed_paths if path not in own_paths_and_keywords]
    derived_keywords = _get_components([*added_paths, *_split_at_commas(added_paths)])
    xmp.set_items(ADDED_KEYWORDS, [leaf for leaf in leaves if leaf not in own_keywords])
    xmp.set_items(ADDED_PATHS, list(map("|".join, added_paths)) if list_names else ())
    # A level of a longer own path needs no record, as that path keeps it.
    derived_keywords -= {word for word in own_components if (word,) not in own_paths_and_keywords}
    xmp.set_items(KEPT_KEYWORDS, [word for word in own_keywords if word in derived_keywords])
    for name in RELEASED_PROPERTIES:
        xmp.set_items(name, ())


def _find_own_keywords(xmp: ListProperties) -> tuple[list[str], list[KeywordPath]]:
    """Return the flat keywords and the paths of `xmp` that do not stem from added ones."""
    paths, predicted_paths = _get_added_paths(xmp)
    keywords, kept_keywords = xmp.get_items(KEYWORDS), set(xmp.get_items(KEPT_KEYWORDS))
    added_paths = {*paths, *((PREDICTED_ROOT, *path) for path in predicted_paths)}
    # Release 0.1.0 wrote a bucket's whole name, which may be a path in one list and not another.
    added_paths |= {
        _split_path("|".join(path).replace(separator, "|"), "|")
        for path in paths
        for separator in "/|"
    }
    listed_paths = _get_listed_paths(xmp)
    present_paths = {*listed_paths, *((keyword,) for keyword in keywords)}
    added_paths |= _split_at_commas(added_paths - present_paths)
    own_paths = [
        path
        for path in dict.fromkeys(listed_paths)
        if path not in added_paths or (len(path) == 1 and path[0] in kept_keywords)
    ]
    removable_keywords = _get_components(added_paths) - _get_components(own_paths)
    removable_keywords |= set(xmp.get_items(ADDED_KEYWORDS)) - {path[-1] for path in own_paths}
    removable_keywords -= kept_keywords
    return [keyword for keyword in keywords if keyword not in removable_keywords], own_paths
