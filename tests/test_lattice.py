import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

from somcli.lattice import Lattice
from somcli.training import smoothing


@st.composite
def lattices(draw):
    topology, wrap = draw(st.sampled_from(reference.TOPOLOGIES)), draw(st.booleans())
    k_x, k_y = draw(st.integers(1, 9)), draw(st.integers(1, 9))
    k_y += k_y % 2 * (wrap and topology == "hexagonal")
    return Lattice(k_x, k_y, topology, wrap, draw(st.sampled_from(["steps", "euclidean"])))


def expected(lattice, straight=None):
    straight = lattice.distance == "euclidean" if straight is None else straight
    return reference.lattice_distances(lattice.k_x, lattice.k_y, lattice.topology, lattice.wrap, straight)


def all_pairs(lattice):
    return np.arange(lattice.units)[:, None], np.arange(lattice.units)


@given(lattices())
def test_distances_are_shortest_walks_or_straight_lines(lattice):
    np.testing.assert_allclose(
        lattice.radii[lattice.lookup(lattice.levels, *all_pairs(lattice))], expected(lattice)
    )


@given(lattices())
def test_edges_join_units_one_step_apart(lattice):
    assert lattice.edges.tolist() == np.argwhere(np.triu(expected(lattice, straight=False) == 1)).tolist()


@pytest.mark.parametrize(
    ("topology", "neighbours", "touching"),
    [("rectangular", 4, 8), ("hexagonal", 6, 6), ("chebyshev", 8, 8), ("ring", 2, 2)],
)
def test_neighbour_counts_on_a_torus(topology, neighbours, touching):
    lattice = Lattice(5, 6, topology, wrap=True)
    assert set(np.bincount(lattice.edges.ravel())) == {neighbours}
    assert set(lattice.touching(*all_pairs(lattice)).sum(axis=1) - 1) == {touching}


def test_odd_hexagonal_rows_shift_right():
    assert Lattice(2, 2, "hexagonal").edges.tolist() == [[0, 1], [0, 2], [1, 2], [1, 3], [2, 3]]


@given(
    lattices(),
    st.sampled_from(["gaussian", "cut_gaussian", "bubble", "mexican_hat"]),
    st.floats(0.3, 6),
    st.booleans(),
)
def test_smoothing_equals_the_dense_product(lattice, neighborhood, delta, banded):
    totals = np.random.default_rng(0).normal(size=(lattice.units, 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(smoothing, "BAND", 2 if banded else 256)
        smoothed = smoothing.smooth(totals, lattice, reference.pull(neighborhood, lattice.radii, delta))
    np.testing.assert_allclose(
        smoothed, reference.pull(neighborhood, expected(lattice), delta) @ totals, atol=1e-9
    )


@given(lattices(), st.floats(0.3, 6), st.sampled_from([1, 1e15]), st.sampled_from([1, 1e-12]))
def test_large_maps_are_smoothed_to_the_same_means(lattice, delta, outlier, least_weight):
    random = np.random.default_rng(0)
    counts = random.integers(0, 2, size=(lattice.units, 1)) * random.uniform(1, 9, size=(lattice.units, 1))
    counts[0], counts[-1] = 1, least_weight
    totals = np.hstack([random.normal(size=(lattice.units, 9)) * counts, counts])
    totals[0, 0] *= outlier
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(smoothing, "FOURIER_PRODUCTS", 0)
        smoothed = smoothing.smooth(totals, lattice, reference.pull("cut_gaussian", lattice.radii, delta))
    dense = reference.pull("cut_gaussian", expected(lattice), delta) @ totals
    reached = dense[:, -1] > 0
    np.testing.assert_array_equal(smoothed[:, -1] > 0, reached)
    np.testing.assert_allclose(
        smoothed[reached] / smoothed[reached, -1:], dense[reached] / dense[reached, -1:], rtol=1e-9, atol=1e-9
    )
