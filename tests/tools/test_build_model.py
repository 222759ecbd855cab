import numpy as np
import pytest

from mediatable import MediaTableError
from mediatable.utils.parallel import ignore_progress
from tools.build_model import build_model
from tools.teacher import assign_targets


def test_teacher_ignores_uncertain_scores_unless_the_name_contradicts_them():
    scores = np.array([[0.95, 0.95], [0.6, 0.6], [0.6, 0.6], [0.1, 0.1]])
    cosines = np.array([[0.05, 0.05], [0.25, 0.25], [0.05, 0.05], [0.25, 0.25]])
    targets = assign_targets(scores, cosines, ["bird", "person"])
    assert targets.tolist() == [[1, 1], [0, 0], [-1, 0], [-1, -1]]


def test_build_names_the_missing_data_set(tmp_path):
    with pytest.raises(MediaTableError, match="has no bsds500/train"):
        build_model("instant", tmp_path, None, ignore_progress)
