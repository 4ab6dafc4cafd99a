"""Three unlike ways to fill the gaps in a sparse table, so that no one kind of model is flattered."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.neural_network import MLPRegressor

from landscape import Array

# The GP's hyperparameters are fitted to this many rows, since the cost is cubic.
FITTED_ROWS = 250

warnings.filterwarnings("ignore", category=ConvergenceWarning)


class Smooth:
    """The mean of a Gaussian process."""

    def __init__(self, inputs: Array, targets: Array) -> None:
        sample = np.random.default_rng(0).permutation(len(inputs))[:FITTED_ROWS]
        kernel = 1.0 * Matern(np.ones(inputs.shape[1]), (0.15, 5), nu=2.5) + WhiteKernel(0.05, (1e-3, 1))
        fitted = GaussianProcessRegressor(kernel).fit(inputs[sample], targets[sample]).kernel_
        self.lengthscales = fitted.k1.k2.length_scale
        self.inputs = inputs / self.lengthscales
        nugget = fitted.k2.noise_level / fitted.k1.k1.constant_value
        self.weights = np.linalg.solve(self.covariance(inputs) + nugget * np.eye(len(inputs)), targets)

    def covariance(self, inputs: Array) -> Array:
        distance = np.sqrt(5) * cdist(inputs / self.lengthscales, self.inputs)
        return np.asarray((1 + distance + distance**2 / 3) * np.exp(-distance))

    def __call__(self, inputs: Array) -> Array:
        return np.asarray(self.covariance(inputs) @ self.weights)


class Creased:
    """A small ReLU network: planes that meet in creases."""

    def __init__(self, inputs: Array, targets: Array) -> None:
        network = MLPRegressor(hidden_layer_sizes=(32, 32), solver="lbfgs", alpha=0.5, max_iter=300, random_state=0)
        network.fit(2 * inputs - 1, targets)
        self.layers = list(zip(network.coefs_, network.intercepts_, strict=True))

    def __call__(self, inputs: Array) -> Array:
        values = 2 * inputs - 1
        for weights, offsets in self.layers[:-1]:
            values = np.maximum(values @ weights + offsets, 0)
        weights, offsets = self.layers[-1]
        return np.asarray(values @ weights + offsets)[:, 0]


class Stepped:
    """A forest of randomized trees: plateaus and steps."""

    def __init__(self, inputs: Array, targets: Array) -> None:
        forest = ExtraTreesRegressor(40, min_samples_leaf=2, random_state=0).fit(inputs, targets)
        # Asking the forest itself about one point takes longer than the engine does.
        self.trees = [estimator.tree_ for estimator in forest.estimators_]

    def __call__(self, inputs: Array) -> Array:
        single = np.ascontiguousarray(inputs, np.float32)
        total = sum(tree.predict(single) for tree in self.trees)
        return np.ravel(total) / len(self.trees)


METHODS: dict[str, Callable[[Array, Array], Callable[[Array], Array]]] = {
    "smooth": Smooth,
    "creased": Creased,
    "stepped": Stepped,
}


@dataclass
class Encoder:
    """Ranges go to 0..1, or to their shares of a mixture. A choice gets a column for each level."""

    lowest: Array
    highest: Array
    levels: list[int]  # zero for a range
    is_mixture: bool

    def __call__(self, rows: Array) -> Array:
        if self.is_mixture:
            amounts = rows + 1e-9
            return np.asarray(amounts / amounts.sum(axis=1, keepdims=True))
        units = (rows - self.lowest) / (self.highest - self.lowest)
        columns = [
            np.eye(count)[rows[:, axis].astype(int)] if count else units[:, axis]
            for axis, count in enumerate(self.levels)
        ]
        return np.column_stack(columns)


class Interpolated:
    """Losses between the rows of a table, kept within those that were measured."""

    def __init__(self, method: str, encode: Encoder, rows: Array, losses: Array) -> None:
        self.encode, self.measured = encode, losses
        self.centre, self.scale = losses.mean(), losses.std()
        self.model = METHODS[method](encode(rows), (losses - self.centre) / self.scale)

    def __call__(self, rows: Array) -> Array:
        losses = self.centre + self.scale * self.model(self.encode(rows))
        return np.asarray(np.clip(losses, self.measured.min(), self.measured.max()))
