import numpy as np
import pytest

from mediatable.vision import coordinate_descent, svm


@pytest.mark.parametrize("class_count", [3, 23])
def test_coordinate_descent_agrees_with_the_kernel_solver(monkeypatch, class_count):
    rng = np.random.default_rng(0)
    labels = np.arange(460) % class_count
    rates = rng.gamma(1, 1, 2000) * rng.gamma(10, 0.1, (class_count, 2000))
    counts = rng.poisson(rates[labels]).astype(np.uint8)
    targets = np.where(labels[:, None] == np.arange(class_count), 1, -1).astype(np.int8)
    targets[::7, 0] = 0

    def compute_decisions():
        classifier = svm.IntersectionSvm(penalty=1.0)
        held_out = classifier.fit(counts[:400].copy(), targets[:400], np.arange(400) % 5)
        return held_out, np.array([classifier.decision_function(row) for row in counts[400:]])

    expected_decisions = compute_decisions()
    # The bias is regularised in inverse proportion to the row count times BIAS_KERNEL.
    bias_kernel = coordinate_descent.BIAS_KERNEL * svm.MAX_GRAM_ROWS / 400
    monkeypatch.setattr(coordinate_descent, "BIAS_KERNEL", bias_kernel)
    monkeypatch.setattr(svm, "MAX_GRAM_ROWS", 0)
    for actual, expected in zip(compute_decisions(), expected_decisions, strict=True):
        assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.95
        assert np.abs(actual - expected).mean() < 0.1
