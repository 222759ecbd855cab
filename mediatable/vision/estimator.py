"""The base class of every stage of a recipe, and the declaration of its stored names."""

from dataclasses import Field, dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

ESTIMATOR_TYPES: dict[str, type[Estimator]] = {}
"""The estimators imported so far, by stored part name."""


@dataclass
class Estimator:
    """A stage in scikit-learn's style: fields are parameters, and `fit` sets those ending in `_`.

    Model files store exactly these fields, under names that are independent of the identifiers:
    a concrete class declares `part="name"`, and each field declares `metadata=store_as("key")`.
    """

    part_name: ClassVar[str] = ""
    """The name of the class in model files; empty for an abstract class."""

    def __init_subclass__(cls, part: str = "") -> None:
        """Register the subclass under the stored name `part`."""
        cls.part_name = part
        if part:
            ESTIMATOR_TYPES[part] = cls

    @classmethod
    def get_stored_fields(cls) -> dict[str, Field[Any]]:
        """Return the fields by stored key. Raise TypeError if one declares no key."""
        if undeclared := [field.name for field in fields(cls) if "key" not in field.metadata]:
            raise TypeError(f"{cls.__name__} has fields without store_as metadata: {undeclared}")
        return {field.metadata["key"]: field for field in fields(cls)}

    @classmethod
    def get_setting_fields(cls) -> dict[str, Field[Any]]:
        """Return the fields that `--set` can change, by public name."""
        return {name: field for field in fields(cls) if (name := field.metadata.get("setting"))}

    def validate(self) -> None:
        """Raise ValueError if the fields are inconsistent: kernels do not check array bounds."""
        raise NotImplementedError


def store_as(key: str, *, setting: str = "") -> dict[str, str]:
    """Return the metadata of a field that model files store as `key`.

    `setting` is its public name in `--set`, if it has one.
    """
    return {"key": key, "setting": setting}


def require(condition: bool | np.bool_, expected: str, actual: object) -> None:
    """Raise ValueError that names `expected` and `actual`, unless `condition` is true."""
    if not condition:
        raise ValueError(f"expected {expected}, got {actual}")


def require_range(name: str, value: float, minimum: float, maximum: float) -> None:
    """Raise ValueError that names `name`, unless `minimum <= value <= maximum`."""
    require(minimum <= value <= maximum, f"{name} from {minimum:,} to {maximum:,}", value)


def require_array(array: NDArray[Any], dtype: DTypeLike, *shape: int) -> None:
    """Raise ValueError unless `array` has `dtype` and `shape`, and is finite."""
    require(
        array.dtype == dtype and array.shape == shape,
        f"a {np.dtype(dtype)} array of shape {shape}",
        f"{array.dtype} of shape {array.shape}",
    )
    require(np.isfinite(array).all(), f"a finite array of shape {shape}", "NaN or infinity")
