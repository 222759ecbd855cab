"""The declarations of the built-in models, recipes and settings."""

import subprocess
import sys

import pytest

from mediatable.concepts.hyperparameters import NUMERIC_RANGES, get_hyperparameters
from mediatable.concepts.recipes import RECIPES, create_recipe
from mediatable.concepts.registry import MODEL_SPECS, RECIPE_DESCRIPTIONS, ModelInfo, find_model

PUBLIC_SETTINGS = (
    "bands branches cell cells depth dimensions floor grids hellinger idf k keypoints layers "
    "levels metrics mirrored neighbours pedestal penalty ridge rooted side smoothing soft step "
    "trees whole words"
)


@pytest.mark.parametrize("name", MODEL_SPECS)
def test_model_spec_matches_its_file_and_recipe(name):
    spec, model_info, recipe = MODEL_SPECS[name], find_model(name), create_recipe(name)
    assert spec.kind == model_info.kind == recipe.part_name
    assert (model_info.weights, model_info.quality_rank) == (spec.weights, spec.quality_rank)
    assert model_info.supports_text_search == hasattr(recipe, "encode_text")


def test_quality_rank_orders_the_built_in_models():
    names = ("instant", "sharp", "clip", "text")
    assert [find_model(name).quality_rank for name in names] == [0, 1, 2, 3]


def test_unknown_kind_has_no_rank_or_capabilities():
    model_info = ModelInfo("name", "source", "id", (), kind="")
    assert model_info.quality_rank == 0
    assert not model_info.supports_text_search
    assert model_info.weights is None


def test_every_recipe_has_a_description():
    assert RECIPES.keys() == RECIPE_DESCRIPTIONS.keys()


def test_settings_keep_their_public_names_and_have_ranges():
    default_values = {
        name: hyperparameters[0].value
        for recipe_name in RECIPES
        for name, hyperparameters in get_hyperparameters(create_recipe(recipe_name)).items()
    }
    assert sorted(default_values) == PUBLIC_SETTINGS.split()
    numeric_names = {name for name, value in default_values.items() if type(value) is not bool}
    assert numeric_names == NUMERIC_RANGES.keys()


def test_registry_imports_no_inference_library():
    code = "import sys, mediatable.concepts.registry as r; r.find_model(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "mediatable.concepts.registry" in modules
    assert not {"numba", "cv2", "onnxruntime"} & set(modules)
