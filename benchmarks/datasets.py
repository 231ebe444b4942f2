"""The public data sets, prepared as the literature prepares them for an SVM."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_svmlight_files
from sklearn.preprocessing import MinMaxScaler, StandardScaler


@dataclass(frozen=True)
class Split:
    """Training and test rows, dense or CSR, with their labels."""

    train: np.ndarray | sparse.csr_matrix
    train_labels: np.ndarray
    test: np.ndarray | sparse.csr_matrix
    test_labels: np.ndarray

    @classmethod
    def cut(cls, rows, labels, training_rows):
        return cls(rows[:training_rows], labels[:training_rows], rows[training_rows:], labels[training_rows:])

    def transformed(self, transform: Callable) -> "Split":
        return Split(transform(self.train), self.train_labels, transform(self.test), self.test_labels)

    def scaled(self, scaler) -> "Split":
        return self.transformed(scaler.fit(self.train).transform).transformed(np.ascontiguousarray)

    def dense(self) -> "Split":
        return self.transformed(lambda rows: rows.toarray() if sparse.issparse(rows) else rows)


def data_path(name: str) -> Path:
    folder = os.environ.get("SVMQ_TEST_DATA")
    if not folder or not (Path(folder) / name).exists():
        raise SystemExit(f"Set SVMQ_TEST_DATA to a folder that holds {name}.")
    return Path(folder) / name


def _numeric_table(name: str, target: str, training_rows: int, ignore: tuple[str, ...] = ()) -> Split:
    table = pd.read_csv(data_path(name))
    rows = table.drop(columns=[target, *ignore]).to_numpy(np.float64)
    labels = pd.factorize(table[target], sort=True)[0]
    return Split.cut(rows, labels, training_rows).scaled(StandardScaler())


def _libsvm_pair(name: str) -> Split:
    split = Split(*load_svmlight_files([data_path(name), data_path(f"{name}.t")]))
    return split.transformed(_with_int32_indices)


def _with_int32_indices(rows):
    """LIBSVM's wrapper takes no other."""
    return sparse.csr_matrix((rows.data, rows.indices.astype("i4"), rows.indptr.astype("i4")), rows.shape)


def credit_default() -> Split:
    return _numeric_table("credit_default.csv", "default", 24_000, ignore=("ID",))


def letter() -> Split:
    return _numeric_table("letter.csv", "letter", 16_000)


def shuttle() -> Split:
    return _numeric_table("shuttle.csv", "Class", 43_500)


def adult() -> Split:
    """Numbers standardised, and categories as columns of zeros and ones."""
    train, test = (pd.read_csv(data_path(f"adult_{part}.csv")) for part in ("train", "test"))
    table = pd.concat([train, test], ignore_index=True)
    labels = table.pop("income").str.startswith(">").to_numpy(np.int64)
    numbers = table.select_dtypes("number")
    table[numbers.columns] = StandardScaler().fit(numbers[: len(train)]).transform(numbers)
    return Split.cut(np.ascontiguousarray(pd.get_dummies(table), np.float64), labels, len(train))


def a9a() -> Split:
    return _libsvm_pair("a9a")


def w8a() -> Split:
    """All rows for training. There is no test file, so the first 15,000 stand in when timing scoring."""
    rows, labels = load_svmlight_files([data_path("w8a")])
    return Split(rows, labels, rows[:15_000], labels[:15_000]).transformed(_with_int32_indices)


def svmguide(number: int) -> Split:
    return _libsvm_pair(f"svmguide{number}").dense().scaled(MinMaxScaler((-1, 1)))
