"""Write the fixtures of tests/compatibility with release 0.1.0 (commit 98e161e).

Run it with the interpreter of an editable install of that commit, with its `test` extra and the
weights of `sharp` and `text`. The internal imports below are that release's, not this checkout's:

    RELEASE/.venv/bin/python tools/make_release_fixtures.py tests/compatibility/release-0.1.0

The library is built in /photos, which must not exist and is deleted afterwards, so that the
fixtures contain no path of the machine that wrote them.
"""

# The release's modules do not exist in this checkout, so ruff would sort them as third-party.
# ruff: noqa: I001

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from PIL import Image

import mediatable

RELEASE_COMMIT = "98e161e"
RELEASE_DIRECTORY = Path(mediatable.__file__).parents[1]
SAMPLES = RELEASE_DIRECTORY / "assets" / "samples"
BUILD_DIRECTORY = Path("/photos")
LIBRARY_PATH = BUILD_DIRECTORY / "Library.mtlib"
PICTURE_DIRECTORY = BUILD_DIRECTORY / "pictures"
MODIFICATION_TIME = 1_700_000_000
TIMEOUT_SECONDS = 300
SHIPPED_MODELS = ("instant", "sharp", "text")

# Each value differs from its field's default, which a renamed field would load silently.
RECIPE_SETTINGS = {
    "instant": {"trees": 2, "depth": 4, "dimensions": 12, "bands": 2, "side": 320},
    "paper": {"trees": 2, "depth": 4, "dimensions": 12, "side": 160, "mirrored": False},
    "keypoints": {"words": 12, "keypoints": 60, "levels": 2, "penalty": 2, "side": 200},
    "knn": {"words": 12, "keypoints": 60, "k": 2, "idf": True, "side": 200},
    "pyramid": {"words": 12, "grids": 2, "cell": 5, "step": 9, "floor": 3, "side": 160},
    "moc-swnn": {"words": 8, "ridge": 0.2, "smoothing": 1.2, "rooted": False, "side": 160},
    "hssc": {"branches": 3, "depth": 3, "keypoints": 80, "levels": 2, "side": 200},
    "sharp": {"cells": 20, "penalty": 2},
    "text": {},
}
QUERIES = (
    "",
    "bucket:pets",
    "rejected:pets",
    'bucket:"unfiled cats"',
    "bucket.pets > 0.5",
    '"search.a cat" > 0.5',
    "likeness > 0.5",
    "sharp.cat > 0.5",
    "keyword:garden",
    "tag:harbour",
    "rating >= 4",
    "taken = 2019",
    *(f"is:{state}" for state in ("hidden", "offline", "failed", "unseen", "uncategorized")),
    *(f"is:{state}" for state in ("duplicate", "video", "downloaded")),
)
USER_SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmp:Rating="4"
    xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:digiKam="http://www.digikam.org/ns/1.0/">
   <dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject>
   <lr:hierarchicalSubject><rdf:Bag>{items}</rdf:Bag></lr:hierarchicalSubject>
   <digiKam:TagsList><rdf:Seq>{items}</rdf:Seq></digiKam:TagsList>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""
# "pets" is both a user keyword and a bucket name, so an export must never remove it from cat.jpg.
USER_KEYWORDS = {"pictures/cat.jpg.xmp": ["pets", "tabby"], "pictures/dogs.xmp": ["garden"]}


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def load_sample(name, max_size_pixels):
    image = Image.open(SAMPLES / f"{name}.jpg").convert("RGB")
    image.thumbnail((max_size_pixels, max_size_pixels))
    return image


def write_training_set(directory):
    """Write one class per sample photo, each with six overlapping crops."""
    for name in ("cat", "coffee", "palace"):
        (directory / name).mkdir(parents=True)
        image = load_sample(name, 320)
        for index in range(6):
            box = (12 * index, 5 * index, 12 * index + 220, 5 * index + 160)
            image.crop(box).save(directory / name / f"{index}.png")


def train_model(recipe_name, data_directory, output_path):
    """Train like `mediatable.train`, also changing the fields that `settings=` does not expose."""
    from mediatable.concepts.model_file import part_name, save_model
    from mediatable.concepts.recipes import recipe_named
    from mediatable.concepts.settings import override, parts_of
    from mediatable.concepts.training import fit
    from mediatable.sources.labelled import read_labelled

    model = recipe_named(recipe_name)
    override(model, RECIPE_SETTINGS[recipe_name])
    unexposed_fields = {
        "forest": {"candidates": 5},
        "intersection-svm": {"steps": (1, 2, 4, 8, 20, 50)},
        "count-sketch": {"size": 64},
        "word-list": {"size": 32},
    }
    for part in parts_of(model):
        vars(part).update(unexposed_fields.get(part_name(part), {}))
    fit(model, read_labelled(data_directory, None, training=True), seed=1)
    if whitening := getattr(model, "whitening", None):  # Keep 16 axes, to keep the file small.
        model.whitening = replace(whitening, size=16)
        model.whitening.centre_ = whitening.centre_
        model.whitening.axes_ = whitening.axes_[:16]
        model.whitening.deviations_ = whitening.deviations_[:16]
    save_model(model, output_path, {"recipe": recipe_name, "seed": 1, "data": "sample crops"})


def write_models(output_directory):
    """Write models/, input.png, and each model's id and prediction for input.png."""
    from mediatable.concepts.catalog import find_model
    from mediatable.concepts.model_file import PARTS

    write_training_set(data_directory := BUILD_DIRECTORY / "training")
    (output_directory / "models").mkdir()
    for name in RECIPE_SETTINGS:
        train_model(name, data_directory, output_directory / "models" / f"{name}.npz")
    shutil.rmtree(data_directory)
    load_sample("cat", 240).save(input_path := output_directory / "input.png")
    expected_models, headers = {}, ""
    for name in (*SHIPPED_MODELS, *(f"models/{name}.npz" for name in RECIPE_SETTINGS)):
        source = name if name in SHIPPED_MODELS else output_directory / name
        if name not in SHIPPED_MODELS:
            with zipfile.ZipFile(source) as archive:
                headers += archive.read("model.json").decode()
        (result,) = mediatable.score(input_path, source)
        assert result.error is None, f"{name} failed on {input_path}: {result.error}"
        expected_models[name] = {
            "id": find_model(source).id,
            "weights": {"mobilenet": "sharp", "siglip": "text"}.get(find_model(source).kind),
            "scores": result.scores,
            "signature": result.signature.tobytes().hex(),
            "word_slots": find_model(source).slots,
        }
    missing_parts = [name for name in PARTS if f'"part": "{name}"' not in headers]
    assert not missing_parts, f"No model contains the parts {missing_parts}."
    write_json(output_directory / "models.json", expected_models)


def set_modification_times(pattern, seconds):
    """Use whole `seconds`: tar rounds nanoseconds, which would make a rescan read files again."""
    for path in BUILD_DIRECTORY.glob(pattern):
        os.utime(path, (seconds, seconds))


def write_pictures():
    from tests.support import clip

    (PICTURE_DIRECTORY / "été 2019").mkdir(parents=True)
    for name in ("cat", "dogs", "coffee", "wine", "fig", "rocket", "astronaut", "dandelion"):
        load_sample(name, 240).save(PICTURE_DIRECTORY / f"{name}.jpg")
    exif = Image.Exif()
    exif.update({0x010F: "Example", 0x0110: "Camera 1", 0x4746: 5})  # Make, Model, Rating.
    exif.get_ifd(0x8769)[0x9003] = "2019:07:14 10:30:00"  # DateTimeOriginal.
    for name in ("meadow", "mountains", "sunset", "palace"):
        load_sample(name, 240).save(PICTURE_DIRECTORY / "été 2019" / f"{name}.jpg", exif=exif)
    shutil.copy(PICTURE_DIRECTORY / "coffee.jpg", PICTURE_DIRECTORY / "coffee, copy.jpg")
    (PICTURE_DIRECTORY / "empty.jpg").touch()
    clip(PICTURE_DIRECTORY / "clip.mp4", scenes=("cat", "rocket", "wine"))
    for name, keywords in USER_KEYWORDS.items():
        items = "".join(f"<rdf:li>{keyword}</rdf:li>" for keyword in keywords)
        (BUILD_DIRECTORY / name).write_text(USER_SIDECAR.format(items=items))
    set_modification_times("pictures/**/*.*", MODIFICATION_TIME)


def build_library(word_list_model):
    """Do all that the public API can. `word_list_model` has signatures that end in word lists."""
    from tests.photo_server import KEY, PhotoServer

    with mediatable.Library(LIBRARY_PATH) as library, PhotoServer(total=1) as server:
        os.environ.update(server.environment, FLICKR_API_KEY=KEY, FLICKR_API_SECRET="secret")
        library.add(PICTURE_DIRECTORY)
        library.add_from_flickr(mediatable.Search("harbour", count=1))
        set_modification_times("*.downloads/*", MODIFICATION_TIME)
        (PICTURE_DIRECTORY / "fig.jpg").rename(PICTURE_DIRECTORY / "été 2019" / "fig.jpg")
        model_path = shutil.copy(word_list_model, BUILD_DIRECTORY)
        for model in (model_path, "sharp", "instant"):
            library.add(model=model)
        library.search("a cat", keep=True)
        library.add_to_bucket("pets", library.find("name = cat.jpg or dogs or time = 0"))
        library.add_to_bucket("drinks; café", library.find("name = coffee.jpg or wine or time > 1"))
        library.add_to_bucket("favourites", library.find("name = cat.jpg or is:downloaded"))
        library.add_to_bucket("favourites", library.find("sunset or rocket or astronaut or fig"))
        library.add_to_bucket("deleted", library.find("palace"))
        library.delete_bucket("deleted")
        library.reject("pets", library.find("wine or meadow"))
        library.save_filter("unfiled cats", "sharp.cat > 0.5 and not bucket:pets")
        library.suggest("pets")
        library.duplicates()
        library.map()
        library.find().export(BUILD_DIRECTORY, "xmp")
        set_modification_times("**/*.xmp", MODIFICATION_TIME + 1)
        library.hide(library.find("dandelion"))
        for name in ("sunset.jpg", "sunset.jpg.xmp"):
            (PICTURE_DIRECTORY / "été 2019" / name).unlink()
        library.add()


def edit_in_window():
    """Do what only the window can, and return the state that it displays on closing."""
    from mediatable.gui.background import Background
    from mediatable.gui.window import MainWindow
    from mediatable.library.buckets import find_bucket
    from mediatable.library.ordering import Sort
    from PySide6.QtWidgets import QApplication

    application = QApplication([])
    window = MainWindow(LIBRARY_PATH)
    session, browser = window.session, window.browser
    window.showNormal()

    def wait_until_idle():
        deadline = time.monotonic() + TIMEOUT_SECONDS
        idle_poll_count = 0
        while idle_poll_count < 10:
            assert time.monotonic() < deadline, f"The window is busy after {TIMEOUT_SECONDS} s."
            application.processEvents()
            time.sleep(0.02)
            is_busy = session.importer.status.busy or not browser.settled
            is_busy |= any(runner.busy for runner in window.findChildren(Background))
            idle_poll_count = 0 if is_busy else idle_poll_count + 1

    def select_picture(query):
        browser.ask(query=query)
        wait_until_idle()
        browser.go_to(0)

    wait_until_idle()
    select_picture("astronaut")
    window.filing.remove()
    select_picture("name = cat.jpg")
    window.finding.more_like_this()
    wait_until_idle()
    key = find_bucket(session.table, "favourites").key
    session.edit_buckets("Recolour", lambda editor: editor.recolour(key, "#123456"))
    session.edit_buckets("Assign shortcut", lambda editor: editor.assign_shortcut(key, 7))
    wait_until_idle()
    header = window.views.table.header
    header.show_column("camera", True)
    header.show_column("size", False)
    header.resizeSection(1, 177)
    header.moveSection(3, 2)
    window.views.scatter.show_map()
    window.views.switch("grid")
    browser.ask(scope=key, query="not is:offline", sort=Sort("cat", reverse=True))
    wait_until_idle()
    browser.go_to(1)
    window.views.zoom(1)
    window.set_theme("dark")
    window.toggle_advance()
    window.toggle_suggestions()
    window.settings["folder"] = str(BUILD_DIRECTORY)  # Normally set by the directory dialog.
    wait_until_idle()
    displayed_rows = browser.order.tolist()
    window.close()
    return displayed_rows


def write_expected_values(output_directory, displayed_rows):
    """Write library.json, arrays.npz and the exports, from the finished library."""
    from mediatable.library.models import known_models
    from mediatable.library.signatures import Signatures
    from mediatable.library.store import Store

    with mediatable.Library(LIBRARY_PATH) as library:
        bucket_sizes = library.buckets()
        query_rows = {query: library.find(query).ids.tolist() for query in QUERIES}
        assert all(query_rows.values()), f"A query matches no row: {query_rows}"
        similar_pictures = library.similar(library.find("dogs"))
        pictures = [
            json.loads(json.dumps(asdict(picture), default=str)) for picture in library.find()
        ]
        for name in ("csv", "jsonl"):
            library.find().export(output_directory / f"export.{name}", name)
        for backup in library.backups()[1:]:
            backup.unlink()
    store = Store(LIBRARY_PATH)
    store.close()
    table = store.table
    arrays = {key: table[key] for key in table.arrays}
    for model in known_models(table):
        signatures = Signatures(LIBRARY_PATH, table, model)
        arrays[f"signatures/{model.id}"] = signatures.whole(signatures.rows)
    np.savez_compressed(output_directory / "arrays.npz", **arrays)
    all_rows = np.arange(table.count)
    expected_values = {
        "root": str(BUILD_DIRECTORY),
        "records": table.records,
        "texts": {
            key: [text.decode() for text in column.take(all_rows)]
            for key, column in table.texts.items()
        },
        "bucket_sizes": bucket_sizes,
        "query_rows": query_rows,
        "pictures": pictures,
        "likeness_to_dogs": {
            "rows": similar_pictures.ids.tolist(),
            "values": similar_pictures.columns["likeness"].tolist(),
        },
        "displayed_rows": displayed_rows,
        "user_keywords": USER_KEYWORDS,
    }
    write_json(output_directory / "library.json", expected_values)


def write_archive(path):
    """Archive the build directory without owner names. Modification times are preserved."""

    def clear_owner(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(path, "w:xz") as archive:
        for child in sorted(BUILD_DIRECTORY.iterdir()):
            archive.add(child, child.name, filter=clear_owner)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output_directory", type=Path, help="must not exist")
    output_directory = parser.parse_args().output_directory.absolute()
    command = ["git", "-C", RELEASE_DIRECTORY, "rev-parse", "HEAD"]
    commit = subprocess.check_output(command, text=True).strip()
    if not commit.startswith(RELEASE_COMMIT):
        parser.error(f"mediatable is imported from commit {commit}; expected {RELEASE_COMMIT}.")
    for directory in (output_directory, BUILD_DIRECTORY):
        if directory.exists():
            parser.error(f"{directory} already exists.")
    sys.path.insert(0, str(RELEASE_DIRECTORY))  # For the release's `tests` package.
    output_directory.mkdir(parents=True)
    BUILD_DIRECTORY.mkdir()
    try:
        with tempfile.TemporaryDirectory() as home:
            os.environ.update(
                TZ="UTC",
                QT_QPA_PLATFORM="offscreen",
                XDG_CONFIG_HOME=home,
                XDG_CACHE_HOME=f"{home}/cache",
                PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring",
            )
            time.tzset()
            write_models(output_directory)
            write_pictures()
            build_library(output_directory / "models" / "hssc.npz")
            write_expected_values(output_directory, edit_in_window())
            shutil.copy(Path(home) / "mediatable" / "window.json", output_directory)
            write_archive(output_directory / "library.tar.xz")
    finally:
        shutil.rmtree(BUILD_DIRECTORY)


if __name__ == "__main__":
    main()
