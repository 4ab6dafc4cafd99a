"""Prints the cross-validated error of one of three scikit-learn tasks: python tune.py TASK CONFIG."""

import json
import sys

from sklearn import datasets
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

TASKS = {
    "breast-svm": (datasets.load_breast_cancer, SVC, {}),
    "diabetes-tree": (datasets.load_diabetes, DecisionTreeRegressor, {"random_state": 0}),
    "wine-neighbours": (datasets.load_wine, KNeighborsClassifier, {}),
}

load, estimator, fixed = TASKS[sys.argv[1]]
model = make_pipeline(StandardScaler(), estimator(**fixed, **json.loads(sys.argv[2])))
print(json.dumps({"error": 1 - cross_val_score(model, *load(return_X_y=True), cv=5).mean()}))
