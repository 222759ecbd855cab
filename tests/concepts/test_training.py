import shutil
from functools import partial
from itertools import product

import numpy as np
import pytest
from PIL import Image

import mediatable
from mediatable.concepts.dataset import Box
from mediatable.concepts.hyperparameters import apply_settings, get_hyperparameters
from mediatable.concepts.recipes import RECIPES, create_paper_recipe, create_recipe
from mediatable.concepts.registry import find_model
from mediatable.concepts.serialization import load_model, save_model
from mediatable.concepts.training.augmentation import View, create_cropped_view, create_warped_view
from mediatable.concepts.training.data_loader import FOLD_COUNT, assign_folds
from mediatable.concepts.training.fit import fit_model
from mediatable.concepts.training.forest import label_points
from mediatable.media.decode import open_media
from mediatable.sources.datasets import add_background, read_dataset
from mediatable.utils.formatting import parse_settings
from tests.support import (
    SAMPLES,
    SHARED_DATA,
    needs_shared,
    parse_csv,
    run_command,
    write_class_directories,
    write_noise_image,
    write_stripes_image,
)

SMALL_SETTINGS = {"words": 24, "depth": 2, "side": 128}


def get_small_settings(recipe):
    """Return settings for `recipe` that suit a few small images."""
    if recipe in ("instant", "paper"):
        return {}
    return {
        name: SMALL_SETTINGS[name]
        for name in SMALL_SETTINGS.keys() & get_hyperparameters(create_recipe(recipe))
    }


@pytest.mark.parametrize("recipe", RECIPES)
def test_recipe_scores_are_equal_after_save_and_load(require_weights, tmp_path, recipe):
    if recipe in ("sharp", "clip", "text"):
        require_weights(recipe)
    apply_settings(model := create_recipe(recipe), get_small_settings(recipe))
    fit_model(
        model,
        read_dataset(write_class_directories(tmp_path / "train", 5, seed=0), None, training=True),
    )
    save_model(model, tmp_path / "model", {})
    Image.new("RGB", (1, 1)).save(tmp_path / "blank.png")
    write_noise_image(tmp_path / "sliver.png", size=(3000, 2))
    paths = [write_class_directories(tmp_path / "test", 3, seed=100), *tmp_path.glob("*.png")]
    results = list(mediatable.score(paths, tmp_path / "model"))
    for result in results:
        with open_media(bytes(result.path)) as media_file:
            scores, signature = model.predict(media_file.decode_for_model(model.input_spec))
        assert np.allclose(result.values, scores, atol=1e-4) and scores.min() >= 0
        assert np.abs(result.signature - signature).max() <= 1 and signature.nbytes <= 1024
    is_correct = [
        max(result.scores, key=result.scores.get) == result.path.parent.name for result in results
    ]
    # Stripes have few keypoints, SIFT is rotation-invariant, and the class names carry no meaning.
    assert sum(is_correct) == 9 or recipe in ("keypoints", "knn", "tree", "hssc", "text")


@pytest.mark.parametrize("recipe", ["paper", "moc-sw"])
def test_training_is_deterministic_and_skips_unreadable_files(tmp_path, recipe):
    data_directory, stages = write_class_directories(tmp_path / "train", 5, seed=0), set()
    (data_directory / "down" / "broken.jpg").write_text("no")
    train = partial(mediatable.train, recipe=recipe, settings=get_small_settings(recipe))
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        unreadable = train(
            data_directory, tmp_path / name, seed=seed, progress=lambda stage, *_: stages.add(stage)
        )
        assert [path.name for path in unreadable] == ["broken.jpg"]
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert find_model(tmp_path / "a").id != find_model(tmp_path / "c").id
    assert "Fitting classifiers" in stages


@pytest.fixture(scope="module")
def viewpoint_dataset(tmp_path_factory):
    """Class directories of four samples, with four training and four test viewpoints of each."""
    directory, rng = tmp_path_factory.mktemp("views"), np.random.default_rng(0)
    for split_name, name in product(("train", "test"), ("cat", "palace", "astronaut", "dogs")):
        (directory / split_name / name).mkdir(parents=True)
        photo = np.array(Image.open(SAMPLES / f"{name}.jpg").reduce(2))
        for number in range(4):
            view = Image.fromarray(create_warped_view(photo, rng)[0])
            view.save(directory / split_name / name / f"{number}.jpg")
    return directory


@pytest.mark.parametrize("recipe", ["keypoints", "knn"])
def test_keypoint_recipes_are_viewpoint_invariant(viewpoint_dataset, tmp_path, recipe):
    mediatable.train(viewpoint_dataset, tmp_path / "model", recipe, settings={"words": 300})
    assert mediatable.evaluate(viewpoint_dataset, tmp_path / "model").accuracy > 0.85


@pytest.mark.parametrize(("recipe", "levels"), [("tree", 1), ("hssc", 2)])
def test_vocabulary_tree_retrieves_same_object(
    viewpoint_dataset, empty_library, tmp_path, recipe, levels
):
    settings = {"depth": 4, "levels": levels, "side": 300}
    mediatable.train(viewpoint_dataset, model := tmp_path / "model", recipe, settings=settings)
    assert mediatable.evaluate_retrieval(viewpoint_dataset, model).kentucky_score > 3.5
    empty_library.add(viewpoint_dataset / "test", model)
    result = empty_library.similar(SAMPLES / "palace.jpg", 3)
    assert {media_file.path.parent.name for media_file in result} == {"palace"}
    assert len(empty_library.map()) == 16


def test_vocabulary_is_reused_with_other_coding_and_classes(viewpoint_dataset, tmp_path):
    data_directory, source_path = (
        write_class_directories(tmp_path / "train", 4, seed=0),
        tmp_path / "first",
    )
    mediatable.train(
        viewpoint_dataset, source_path, "moc-hqkf", settings=get_small_settings("pyramid")
    )
    assert not run_command(
        "train",
        data_directory,
        "-o",
        tmp_path / "b",
        "--recipe",
        "moc-sw",
        "--vocabulary",
        source_path,
    ).returncode
    source_channel, target_channel = (
        load_model(path).channels[0] for path in (source_path, tmp_path / "b")
    )
    assert np.array_equal(source_channel.vocabulary.centres_, target_channel.vocabulary.centres_)
    assert type(source_channel.coding) is not type(target_channel.coding)
    assert mediatable.evaluate(data_directory, tmp_path / "b").accuracy == 1
    for options, message in (
        ({"recipe": "tree"}, "another kind"),
        ({"settings": {"words": 9}}, "determines"),
    ):
        with pytest.raises(mediatable.MediaTableError, match=message):
            mediatable.train(data_directory, tmp_path / "c", vocabulary=source_path, **options)


@pytest.mark.parametrize(
    ("recipe", "settings", "message"),
    [
        ("knn", "words = 50,000", "50,000 words needs at least as many descriptors"),
        ("knn", "wrods=5", "Did you mean “words”"),
        ("knn", "k=3, words=1.5", "whole number from 2 to 50,000, not “1.5”"),
        ("knn", "rooted=maybe", "yes or no, not “maybe”"),
        ("knn", "500", "NAME=VALUE"),
        ("tree", "depth=9", "at most 65,535 leaves"),
        ("pyramid", "words=50000 grids=4", "too many"),
    ],
)
def test_invalid_settings_raise_descriptive_errors(tmp_path, recipe, settings, message):
    data_directory = write_class_directories(tmp_path / "train", 3, seed=0)
    with pytest.raises(mediatable.MediaTableError, match=message):
        mediatable.train(
            data_directory, tmp_path / "model", recipe, settings=parse_settings(settings)
        )
    assert not (tmp_path / "model").exists()


def test_evaluate_reports_accuracy_and_confusion_and_draws_curves(stripes_model, tmp_path):
    data_directory = write_class_directories(tmp_path / "test", 3, seed=100)
    write_stripes_image(data_directory / "down" / "mislabelled.jpg", "across", 7)
    evaluate = partial(
        run_command, "evaluate", data_directory, "--model", stripes_model, cwd=tmp_path
    )
    process = evaluate("--confusion", "c.csv", "--curves", "curves.svg")
    assert [row["accuracy"] for row in parse_csv(process.stdout)] == [
        "1.0000",
        "0.7500",
        "1.0000",
        "0.9167",
    ]
    assert "1 of “down” taken for “across”" in process.stderr
    assert (tmp_path / "c.csv").read_text().splitlines()[2] == "down,1,3,0"
    assert "slanted" in (tmp_path / "curves.svg").read_text()
    original_bytes = write_noise_image(tmp_path / "mine.png").read_bytes()
    assert "not a plot" in evaluate("--curves", "mine.png").stderr
    assert (tmp_path / "mine.png").read_bytes() == original_bytes


def test_paper_recipe_has_published_parameters():
    (channel,) = create_paper_recipe().channels
    assert (channel.vocabulary.tree_count, channel.vocabulary.depth) == (4, 10)
    assert channel.pooling.region_count == 3
    assert channel.bin_count == 12_288


def test_error_names_class_with_too_few_examples(tmp_path):
    data_directory = write_class_directories(tmp_path / "train", 4, seed=0)
    write_stripes_image(data_directory / "rare" / "only.jpg", "down", 0)
    with pytest.raises(mediatable.MediaTableError, match=r"at least 3 .* “rare”, and found 1"):
        mediatable.train(data_directory, tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_background_lowers_scores_of_pictures_without_a_class(tmp_path):
    data_directory = write_class_directories(tmp_path / "train", 5, seed=0)
    background_directory = (data_directory / "slanted").rename(tmp_path / "background")
    (tmp_path / "more").mkdir()
    shutil.copy(SAMPLES / "cat.jpg", tmp_path / "more")
    mediatable.train(data_directory, tmp_path / "before", "paper")
    options = ["--background", background_directory, "--background", tmp_path / "more"]
    process = run_command(
        "train", data_directory, "-o", tmp_path / "after", "--recipe", "paper", *options
    )
    assert process.returncode == 0, process.stderr
    test_directory = write_class_directories(tmp_path / "test", 3, seed=100)
    before, after = (
        max(result.values.max() for result in mediatable.score(test_directory / "slanted", model))
        for model in (tmp_path / "before", tmp_path / "after")
    )
    assert before > 0.4 and after < 0.1
    assert all(
        result.scores["down"] > 0.5
        for result in mediatable.score(test_directory / "down", tmp_path / "after")
    )


def test_background_keeps_existing_labels_and_adds_each_picture_once(tmp_path):
    dataset = read_dataset(write_class_directories(tmp_path / "train", 3, seed=0), None, True)
    write_noise_image(tmp_path / "noise.png")
    extended = add_background(dataset, [tmp_path, tmp_path / "train" / ".."])
    assert extended.targets.tolist() == [*dataset.targets.tolist(), [-1, -1, -1]]
    assert extended.paths[-1].endswith(b"noise.png")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "missing is not a folder"),
        ("empty", r"empty has no pictures\."),
        ("train/down", "no pictures that are not already in the training data"),
    ],
)
def test_invalid_background_raises_descriptive_error(tmp_path, name, message):
    data_directory = write_class_directories(tmp_path / "train", 3, seed=0)
    (tmp_path / "empty").mkdir()
    with pytest.raises(mediatable.MediaTableError, match=message):
        mediatable.train(data_directory, tmp_path / "model", background=tmp_path / name)
    assert not (tmp_path / "model").exists()


def test_train_does_not_overwrite_an_image(tmp_path, photos):
    with pytest.raises(mediatable.MediaTableError, match="not a model"):
        mediatable.train(tmp_path, photos / "cat.jpg")
    assert (photos / "cat.jpg").read_bytes() == (SAMPLES / "cat.jpg").read_bytes()


def test_folds_are_stratified_for_rare_class():
    targets = np.full((200, 2), -1, np.int8)
    targets[:120, 0], targets[[3, 50, 130, 131, 199], 1] = 1, 1
    assert set(assign_folds(targets, np.random.default_rng(0))[targets[:, 1] > 0]) == set(
        range(FOLD_COUNT)
    )


@pytest.mark.parametrize("around_box", [False, True])
def test_cropped_view_has_the_targets_of_its_visible_boxes(around_box):
    pixels, rng = np.zeros((200, 300, 3), np.uint8), np.random.default_rng(0)
    pixels[:40, :60, 0], pixels[160:, 150:, 1] = 1, 1
    boxes = [Box(0, 0, 0, 0.2, 0.2), Box(1, 0.5, 0.8, 1, 1)]
    original, seen_targets = View(pixels, np.array([1, 1, -1], np.int8)), set()
    for _ in range(100):
        view = create_cropped_view(original, boxes, rng, around_box)
        visible_fractions = view.pixels.sum(axis=(0, 1)) / pixels.sum(axis=(0, 1)).clip(1)
        assert (visible_fractions[view.targets > 0] > 0.45).all()
        assert (visible_fractions[view.targets == 0] < 0.55).all()
        assert not visible_fractions[view.targets < 0].any()
        seen_targets |= set(view.targets[:2].tolist())
    assert seen_targets >= {-1, 1}


def test_point_gets_label_of_smallest_enclosing_box():
    boxes = [Box(1, 0.4, 0.4, 0.6, 0.6), Box(0, 0.1, 0.1, 0.9, 0.9)]
    coordinates = np.array([0.05, 0.2, 0.5])
    assert label_points(coordinates, coordinates, boxes, background=9).tolist() == [9, 0, 1]


@needs_shared
def test_training_on_voc_directory_exceeds_chance(tmp_path):
    mediatable.train(SHARED_DATA / "voc-sample", tmp_path / "model", "paper")
    result = mediatable.evaluate(SHARED_DATA / "voc-sample", tmp_path / "model")
    assert len(result.average_precision) == 20 and "11-point" in result.protocol
    assert result.mean_average_precision > 0.2
