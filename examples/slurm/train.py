"""Trains a support-vector classifier on scikit-learn's digits, and prints its cross-validated error."""

import json
import sys

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

config = json.loads(sys.argv[-1])
images, labels = load_digits(return_X_y=True)
model = SVC(C=config["C"], gamma=config["gamma"], kernel=config["kernel"])
print(json.dumps({"error": 1 - cross_val_score(model, images, labels, cv=3).mean()}))
