"""The optimised stages, compared with reference implementations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mediatable.vision.cells import compute_colour_cells, compute_surf_cells
from mediatable.vision.descriptors import DenseColour, DenseSurf, ImageOctaves
from mediatable.vision.pca import CODES_PER_DEVIATION, SeparablePca

image_sizes, cell_sizes = st.integers(50, 120), st.integers(2, 11)


def create_noise(*shape):
    return np.random.default_rng(sum(shape)).integers(256, size=shape, dtype=np.uint8)


def compute_cell_means(planes, cell_size):
    channel_count, height, width = planes.shape
    row_count, column_count = height // cell_size, width // cell_size
    blocks = planes[:, : row_count * cell_size, : column_count * cell_size].reshape(
        channel_count, row_count, cell_size, column_count, cell_size
    )
    return blocks.mean(axis=(2, 4))


def compute_haar_responses(grey):
    a, b, c, d = (
        corner.astype(float)
        for corner in (grey[:-1, :-1], grey[:-1, 1:], grey[1:, :-1], grey[1:, 1:])
    )
    return b + d - a - c, c + d - a - b


def compute_haar_cells(grey, cell_size, orientation_count, blur=False):
    roots, _ = compute_surf_cells(grey, cell_size, orientation_count, blur, 1.0)
    return roots.astype(float) ** 2 - 1


def extract_all_descriptors(grid):
    rows, columns = np.indices(grid.shape).reshape(2, -1)
    return grid.extract_descriptors(rows, columns)


@given(image_sizes, image_sizes, cell_sizes)
def test_four_orientations_encode_surf_sums(height, width, cell_size):
    grey = create_noise(height, width)
    dx, dy = compute_haar_responses(grey)
    east, south, west, north = compute_haar_cells(grey, cell_size, 4)
    expected = compute_cell_means(np.array([dx, abs(dx), dy, abs(dy)]), cell_size)
    np.testing.assert_allclose(
        [east - west, east + west, south - north, south + north], expected, atol=1e-3
    )


@given(image_sizes, image_sizes, cell_sizes)
def test_eight_orientations_split_each_response_between_two_directions(height, width, cell_size):
    grey = create_noise(height, width)
    dx, dy = compute_haar_responses(grey)
    directions = np.array([(2, 0), (1, 1), (0, 2), (-1, 1), (-2, 0), (-1, -1), (0, -2), (1, -1)])
    octant = (np.arctan2(dy, dx) // (np.pi / 4)).astype(int) % 8
    basis = np.stack([directions[octant], directions[(octant + 1) % 8]], axis=-1)
    shares = np.linalg.solve(basis, np.stack([dx, dy], axis=-1)[..., None])[..., 0]
    planes = np.array(
        [
            shares[..., 0] * (octant == k) + shares[..., 1] * ((octant + 1) % 8 == k)
            for k in range(8)
        ]
    )
    np.testing.assert_allclose(
        compute_haar_cells(grey, cell_size, 8), compute_cell_means(planes, cell_size), atol=1e-3
    )


def test_largest_cell_does_not_overflow():
    grey = np.tile(np.array([0, 255], np.uint8), (60, 256))
    np.testing.assert_allclose(
        compute_haar_cells(grey, 11, 4)[0],
        compute_cell_means(compute_haar_responses(grey)[0].clip(0)[None], 11)[0],
        rtol=1e-5,
    )


@given(image_sizes, image_sizes, cell_sizes)
def test_colour_cells_are_opponent_channel_means(height, width, cell_size):
    rgb = create_noise(height, width, 3)
    red, green, blue = compute_cell_means(np.moveaxis(rgb, 2, 0).astype(float), cell_size)
    expected = [(red + green + blue) / 10, (red - green) / 2, (red + green - 2 * blue) / 4]
    np.testing.assert_allclose(compute_colour_cells(rgb, cell_size), expected, atol=1e-3)


@given(st.integers(4, 30), st.integers(4, 30))
def test_blur_applies_binomial_filter(row_count, column_count):
    grey = create_noise(2 * row_count + 1, 2 * column_count + 1)
    planes = compute_haar_cells(grey, 2, 8)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(planes, [(0, 0), (1, 1), (1, 1)], "edge"), (3, 3), (1, 2)
    )
    expected = (windows * np.outer([1, 2, 1], [1, 2, 1]) / 16).sum(axis=(3, 4))
    np.testing.assert_allclose(compute_haar_cells(grey, 2, 8, blur=True), expected, atol=1e-3)


@given(image_sizes, image_sizes, cell_sizes, st.sampled_from([4, 8]))
def test_descriptors_are_normalized_square_roots_of_cells(
    height, width, cell_size, orientation_count
):
    grey, surf = (
        create_noise(height, width),
        DenseSurf(cell_size, orientation_count=orientation_count),
    )
    planes = compute_haar_cells(grey, cell_size, orientation_count) + surf.response_offset
    blocks = np.sqrt(
        [
            planes[:, row : row + 4, column : column + 4]
            for row in range(planes.shape[1] - 3)
            for column in range(planes.shape[2] - 3)
        ]
    )
    expected = blocks / np.sqrt((blocks**2).sum(axis=(1, 2, 3), keepdims=True))
    np.testing.assert_allclose(
        extract_all_descriptors(surf.transform(ImageOctaves(grey))), expected, rtol=1e-3
    )


@pytest.mark.parametrize(
    "descriptor", [DenseSurf(5), DenseSurf(3, 1, 8, blur=True), DenseColour(4)]
)
def test_pca_projects_on_orthogonal_axes(descriptor):
    grid = descriptor.transform(ImageOctaves(create_noise(150, 170, 3)))
    descriptors = extract_all_descriptors(grid)
    pca = SeparablePca(20).fit(descriptors)
    channel, horizontal = (
        pca.channel_axes_[pca.components_[:, 0]],
        pca.horizontal_axes_[pca.components_[:, 1]],
    )
    axes = np.einsum("kc,ky,kx->kcyx", channel, pca.vertical_axes_, horizontal).reshape(20, -1)
    expected = descriptors.reshape(len(descriptors), -1) @ axes.T + pca.offsets_
    codes = pca.transform(grid)[:, :, : grid.shape[1]].reshape(20, -1).T
    np.testing.assert_allclose(codes, expected.clip(0, 255), atol=1.01)
    np.testing.assert_allclose(expected.mean(axis=0), 128, atol=0.1)
    np.testing.assert_allclose(expected.std(axis=0), CODES_PER_DEVIATION, rtol=0.01)
    unit_axes = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    np.testing.assert_allclose(unit_axes @ unit_axes.T, np.eye(20), atol=1e-4)
