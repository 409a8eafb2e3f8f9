import numpy as np
from sklearn.datasets import load_iris
from variant_data import BASELINE, constant, error, median, model_with, radius, runs, square

from somcli import SOM

HAT = BASELINE | {"neighborhood": "mexican_hat", "delta": {"start": 8, "end": 1.5}}


def test_the_hat_pulls_then_pushes_then_pulls(tmp_path):
    before = np.linspace(1, 2, 9)[:, None]
    start = model_with(before, tmp_path / "chain.npz")
    keys = {"neighborhood": "mexican_hat", "delta": constant(2), "order": "sequential", "t_max": 1}
    moves = SOM(init=start, **keys).fit([[0.0], [3.0]]).weights_ - before
    assert np.sign(moves[[1, 4, 8], 0]).tolist() == [-1, 1, -1]


def test_inhibition_widens_the_map():
    rows = square()
    inhibited, free = runs(rows, **HAT), runs(rows, **HAT, inhibition=0)
    assert median(radius, inhibited) > 1.05 * median(radius, free)
    assert median(error, inhibited, rows) < 0.19


def test_strong_inhibition_gets_a_warning(caplog):
    SOM(**HAT | {"t_max": 10}, inhibition=0.03).fit(square())
    assert "inhibition" not in caplog.text
    SOM(**HAT | {"t_max": 10}, inhibition=0.05).fit(square())
    assert "inhibition above 0.03" in caplog.text


def test_one_over_t_takes_a_unit_to_the_mean():
    rows = load_iris().data
    epsilon = {"start": 1, "end": 1 / len(rows), "decay": "inverse"}
    for seed in range(3):
        keys = {"init": "random", "order": "sequential", "device": "numpy", "seed": seed}
        som = SOM(size=(1, 1), t_max=len(rows), epsilon=epsilon, **keys).fit(rows)
        np.testing.assert_allclose(som.weights_[0], rows.mean(axis=0), rtol=1e-12)


def test_the_literal_rate_freezes_the_map_and_the_practical_one_does_not():
    rows = square()
    practical = BASELINE | {"epsilon": {"start": 0.5, "end": 0.5 / 101, "decay": "inverse"}}
    literal = BASELINE | {"epsilon": {"start": 1, "end": 1e-4, "decay": "inverse"}}
    assert median(error, runs(rows, **practical), rows) < 0.20
    assert median(error, runs(rows, **literal), rows) > 0.30
