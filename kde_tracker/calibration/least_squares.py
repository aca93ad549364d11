"""Robust Levenberg-Marquardt, for states that are not plain vectors and Jacobians that may be sparse."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from kde_tracker.arrays import Array

State = TypeVar("State")


def soften(errors: Array) -> Array:
    """Residuals whose squares are the Cauchy loss of `errors`, which are in standard deviations."""
    return 2 * np.sign(errors) * np.sqrt(np.log1p(errors**2 / 4))


def trust(errors: Array) -> Array:
    """The square root of the Cauchy loss's weight, by which to multiply an error and its row of the Jacobian."""
    return 1 / np.sqrt(1 + errors**2 / 4)


def minimise(state: State, errors: Callable[[State], Array], jacobian: Callable[[State], Any],
             moved: Callable[[State, Array], State], n_priors: int, steps: int = 40) -> tuple[State, Any]:
    """The state of least loss near `state`, and the information matrix (sparse) of a step from it.

    `errors` are in standard deviations. All but the last `n_priors` may be outliers, and NaN counts as one.
    """
    def cost(values: Array) -> float:
        return float(np.sum(soften(values[:robust]) ** 2) + np.sum(values[robust:] ** 2))

    current = np.nan_to_num(errors(state), nan=10.0)
    robust, damping = len(current) - n_priors, 1e-4
    for _ in range(steps):
        weights = np.concatenate([trust(current[:robust]), np.ones(n_priors)])
        rows = sparse.diags(weights) @ sparse.csr_matrix(jacobian(state))
        information, gradient = (rows.T @ rows).tocsc(), rows.T @ (weights * current)
        before = cost(current)
        while damping < 1e6:
            trial = moved(state, -_solve(information, gradient, damping))
            trial_errors = np.nan_to_num(errors(trial), nan=10.0)
            if cost(trial_errors) < before:
                state, current, damping = trial, trial_errors, max(damping / 10, 1e-10)
                break
            damping *= 10
        if before - cost(current) < 1e-5 * before:
            break
    return state, information


def _solve(information: Any, right_side: Array, damping: float) -> Array:
    damped = information + sparse.diags(damping * information.diagonal() + 1e-9)
    return splu(damped.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(right_side)


def covariance(information: Any, count: int) -> Array:
    """The covariance, (count, count), of the first `count` unknowns."""
    return _solve(information, np.eye(information.shape[0], count), 0.0)[:count]
