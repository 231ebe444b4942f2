"""Cross-validate, calibrate, fit and save a model, with a logistic regression to compare it with."""

import sys

import joblib
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

data, target, output = sys.argv[1:]
rows = pd.read_csv(data)
labels = rows.pop(target)
columns = make_column_transformer(
    (StandardScaler(), make_column_selector(dtype_include="number")),
    (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
)
svm, logistic = (
    make_pipeline(columns, SVC(class_weight="balanced")),
    make_pipeline(columns, LogisticRegression()),
)
print([cross_val_score(model, rows, labels, scoring="roc_auc").mean() for model in (svm, logistic)])
joblib.dump(CalibratedClassifierCV(svm, ensemble=False).fit(rows, labels), output)
