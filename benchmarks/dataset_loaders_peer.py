"""Load class directories with both loaders, and print each [path, class] by split, as JSON.

`dataset_loaders` runs this in an interpreter that need not have MediaTable.
"""

import json
import os
import sys


def main() -> None:
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}
    from datasets import Image, load_dataset
    from torchvision.datasets import ImageFolder

    directory, split_names, arguments = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3:]
    report = {"torchvision": {}, "datasets": {}, "class_lists": []}
    for name in split_names:
        data = ImageFolder(os.path.join(directory, name), allow_empty="allow_empty" in arguments)
        assert all(image.mode == "RGB" for image, _ in data)
        report["torchvision"][name] = sorted([path, data.classes[i]] for path, i in data.samples)
        report["class_lists"].append(data.classes)
    source = {"data_dir": directory}
    if "data_files" in arguments:
        source = {"data_files": {name: f"{directory}/{name}/**" for name in split_names}}
    for name, data in load_dataset("imagefolder", **source).items():
        assert all(sample["image"].width for sample in data)
        classes, samples = (
            data.features["label"].names,
            data.cast_column("image", Image(decode=False)),
        )
        report["datasets"][name] = sorted(
            [sample["image"]["path"], classes[sample["label"]]] for sample in samples
        )
        report["class_lists"].append(classes)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
