"""Generators of bursts."""

from PIL import Image, ImageFilter

from tests.support.captures import load_scene, make_exif_tags


def write_burst(directory, scene, sharp_index, frame_count=3, minute=0, camera="Model 1"):
    """Write frames of `scene` a second apart. All but the one at `sharp_index` are blurred."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"{scene}{index}.jpg" for index in range(frame_count)]
    for index, path in enumerate(paths):
        exif = Image.Exif()
        exif.update(make_exif_tags(f"2020:05:17 10:{minute:02}:{index:02}", camera))
        frame = load_scene(scene).crop((index, 0, 390 + index, 280))
        radius = 0 if index == sharp_index else 0.5 + index / 10
        frame.filter(ImageFilter.GaussianBlur(radius)).save(path, exif=exif.tobytes(), quality=90)
    return paths
