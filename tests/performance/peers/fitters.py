"""Logistic fits from a LIBSVM file. Each gives its CPU time, without Python's start and imports, and its weights."""

import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from liblinear import liblinearutil
from sklearn import metrics
from sklearn.datasets import load_svmlight_file, load_svmlight_files
from sklearn.linear_model import LogisticRegression


def versions() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("liblinear-official", "scikit-learn"))


def by_liblinear(data: Path, tolerance: float) -> tuple[float, Any]:
    start = time.process_time()
    y, x = liblinearutil.svm_read_problem(str(data), return_scipy=True)
    model = liblinearutil.train(y, x, f"-s 0 -e {tolerance} -q")
    seconds = time.process_time() - start
    return seconds, np.array(model.get_decfun(model.get_labels().index(1))[0])


def by_scikit_learn(data: Path, tolerance: float) -> tuple[float, Any]:
    start = time.process_time()
    model = LogisticRegression(fit_intercept=False, tol=tolerance, max_iter=10_000).fit(*load_svmlight_file(data))
    return time.process_time() - start, model.coef_[0]


PEERS: dict[str, Callable[[Path, float], tuple[float, Any]]] = {
    "LIBLINEAR": by_liblinear,
    "scikit-learn": by_scikit_learn,
}


def objective_of(data: Path) -> Callable[[Any], float]:
    x, y = load_svmlight_file(data)
    return lambda weights: float(np.logaddexp(0, -y * (x @ weights)).sum() + weights @ weights / 2)


def scores_by_scikit_learn(train: Path, test: Path) -> dict[str, Any]:
    x, y, test_x, test_y = load_svmlight_files([train, test])
    model = LogisticRegression(solver="newton-cg", tol=1e-13).fit(x, y)
    predictions = model.predict_proba(test_x)[:, 1]
    return {
        "accuracy": model.score(test_x, test_y),
        "auc": metrics.roc_auc_score(test_y, predictions),
        "mean_loss": metrics.log_loss(test_y, predictions),
        "predictions": predictions,
    }
