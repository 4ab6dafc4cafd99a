"""Trains a classifier on scikit-learn's digits. It knows nothing of labloop: see docs/guide-tuning.md."""

import argparse
from collections.abc import Iterator

from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

EPOCHS = 30


def errors(model: str, rate: float, width: int = 64, penalty: str | None = None) -> Iterator[float]:
    """The share of held-out digits that it gets wrong, after each epoch."""
    images, labels = load_digits(return_X_y=True)
    train, held_out, train_labels, held_out_labels = train_test_split(images / 16, labels, random_state=0)
    if model == "network":
        classifier = MLPClassifier([width], solver="sgd", learning_rate_init=rate, batch_size=32, random_state=0)
    else:
        classifier = SGDClassifier(penalty=penalty, learning_rate="constant", eta0=rate, random_state=0)
    for _ in range(EPOCHS):
        classifier.partial_fit(train, train_labels, classes=range(10))
        yield 1 - classifier.score(held_out, held_out_labels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", choices=["linear", "network"], required=True)
    parser.add_argument("--rate", type=float, required=True)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--penalty", choices=["l1", "l2"])
    for epoch, error in enumerate(errors(**vars(parser.parse_args())), 1):
        print(f"epoch {epoch}, held-out error: {error:.4f}")
