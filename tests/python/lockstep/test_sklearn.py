"""scikit-learn's estimators on split arrays and on NumPy's. It needs SCIPY_ARRAY_API=1."""

import numpy as np
import pytest
import sklearn
from sklearn import decomposition, linear_model, mixture, preprocessing
from splitting import uneven

import shardwise as sw

RANDOM = np.random.default_rng(3)
LABELS = RANDOM.integers(0, 3, 120)
X = RANDOM.normal(size=(120, 4)) * [1, 2, 0.5, 1] + 2 * LABELS[:, None]
Y = X @ [1, -2, 3, 0.5] + RANDOM.normal(size=120)
MIXTURE = {"n_components": 3, "init_params": "random_from_data", "random_state": 0, "max_iter": 200}
CASES = {
    "PCA": (decomposition.PCA(2, svd_solver="full"), None),
    "PCA by covariance": (decomposition.PCA(2, svd_solver="covariance_eigh"), None),
    "PCA randomized": (
        decomposition.PCA(
            2, svd_solver="randomized", power_iteration_normalizer="QR", random_state=0
        ),
        None,
    ),
    "Ridge": (linear_model.Ridge(solver="svd"), Y),
    "StandardScaler": (preprocessing.StandardScaler(), None),
    "MinMaxScaler": (preprocessing.MinMaxScaler(), None),
    "MaxAbsScaler": (preprocessing.MaxAbsScaler(), None),
    "Normalizer": (preprocessing.Normalizer(), None),
    "LogisticRegression": (linear_model.LogisticRegression(tol=1e-10), LABELS),
    "LogisticRegression of two": (linear_model.LogisticRegression(tol=1e-10), LABELS.clip(0, 1)),
} | {
    f"GaussianMixture {kind}": (mixture.GaussianMixture(covariance_type=kind, **MIXTURE), None)
    for kind in ("full", "tied", "diag", "spherical")
}
# Later releases look boolean labels up in a dict, which the array API does not provide for.
if sklearn.__version__.startswith("1.9."):
    CASES["LogisticRegression of bools"] = linear_model.LogisticRegression(tol=1e-10), LABELS > 0


def outcome(estimator, x, y):
    fitted = sklearn.clone(estimator).fit(x, y)
    learnt = {
        key: each
        for key, each in vars(fitted).items()
        if key.endswith("_") and hasattr(each, "shape")
    }
    return learnt, fitted.transform(x) if hasattr(fitted, "transform") else fitted.predict(x)


@pytest.mark.parametrize("name", CASES)
def test_it_fits_without_gathering_and_gives_numpys_answer(name, no_gathering):
    estimator, y = CASES[name]
    expected, applied = outcome(estimator, X, y)
    ours = uneven(X), None if y is None else uneven(y)
    with sklearn.config_context(array_api_dispatch=True), no_gathering():
        learnt, result = outcome(estimator, *ours)
    assert result.split_axis == 0
    np.testing.assert_allclose(np.asarray(result), applied, atol=1e-6)
    for key in expected.keys() - {"n_iter_"}:
        np.testing.assert_allclose(np.asarray(learnt[key]), expected[key], 1e-5, 1e-6, err_msg=key)
    assert any(isinstance(each, sw.Array) for each in learnt.values()) or not learnt
