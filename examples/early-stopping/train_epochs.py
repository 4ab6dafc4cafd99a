"""Trains a small neural network on scikit-learn's digits, and reports its validation loss after each epoch."""

import json
import sys

from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

EPOCHS = 40

config = json.loads(sys.argv[-1])
images, labels = load_digits(return_X_y=True)
train, held_out, train_labels, held_out_labels = train_test_split(images / 16, labels, random_state=0)
model = MLPClassifier(
    [config["width"]],
    solver="sgd",
    learning_rate_init=config["rate"],
    alpha=config["decay"],
    batch_size=config["batch"],
    random_state=0,
)
for epoch in range(1, EPOCHS + 1):
    model.partial_fit(train, train_labels, classes=range(10))
    metrics = {"loss": log_loss(held_out_labels, model.predict_proba(held_out))}
    print(json.dumps({"labloop": "progress", "step": epoch, "metrics": metrics}), flush=True)
print(json.dumps(metrics))
