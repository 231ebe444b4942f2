"""Cross-validate, fit and save gradient boosting: PEER DATA TARGET OUTPUT FOLDS."""

import sys

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.peers import boosting

peer, data, target, output, folds = sys.argv[1:]
rows = pl.read_csv(data, infer_schema_length=100_000).drop("ID", strict=False).to_pandas()
labels = rows.pop(target)
rows = rows.astype({column: "category" for column in rows if rows[column].dtype.kind not in "if"})
fit, aucs = getattr(boosting, peer), []
for seen, held in (
    StratifiedKFold(int(folds), shuffle=True, random_state=0).split(rows, labels) if int(folds) else ()
):
    aucs.append(roc_auc_score(labels[held], fit(rows.iloc[seen], labels[seen])(rows.iloc[held])[:, 1]))
fit(rows, labels).save(output)
print(np.mean(aucs or np.nan))
