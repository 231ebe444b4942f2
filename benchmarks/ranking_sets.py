"""The public sets on which ranking and regression are judged, and their splits."""

from dataclasses import dataclass

import pandas as pd

from benchmarks.datasets import data_path

# Each set's target and its risky label.
TWO_CLASSES = {
    "german_credit": ("creditability", "bad"),
    "hmda_boston": ("deny", "yes"),
    "phoneme": ("class", "1"),
    "polish_bankruptcy_5y": ("class", "1"),
    "hmeq": ("BAD", "1"),
    "compas": ("two_year_recid", "1"),
    "heloc": ("RiskPerformance", "Bad"),
    "online_shoppers": ("Revenue", "1"),
    "california": ("expensive", "yes"),
    "insurance_lapse": ("lapse", "1"),
    "credit_default": ("default", "1"),
    "lending_club_2018": ("loan_status", "1"),
    "adult_train": ("income", ">50K"),
    "bank_marketing": ("y", "yes"),
    "electricity": ("class", "1"),
    **dict.fromkeys(
        [
            "thomas_loans",
            "sba_loans",
            "taiwan_bankruptcy_30",
            "jm1",
            "vehicle_coupon",
            "vehicle_claim_fraud",
            "hr_job_change",
            "amazon_access",
            "pakdd2010_credit",
            "cell2cell_churn",
            "airline_satisfaction",
            "hmda_high_priced",
        ],
        ("target", "1"),
    ),
    "airlines_100k": ("dep_delayed_15min", "Y"),
    "diabetes130": ("readmitted_30d", "yes"),
    "hotel_bookings": ("is_canceled", "1"),
    "weather_aus": ("RainTomorrow", "Yes"),
    "give_me_some_credit": ("SeriousDlqin2yrs", "1"),
    "be_motor_claims": ("claim", "1"),
}
# The last eight have over 70,000 training rows.
LARGE = list(TWO_CLASSES)[-8:]
NUMBERS = ["lgd_mortgage", "aus_injury_severity", "fr_motor_severity", "melbourne_houses"]
LATE = ["NumberOfTimes90DaysLate", *(f"NumberOfTime{days}DaysPastDueNotWorse" for days in ("30-59", "60-89"))]
MONOTONIC = {
    "give_me_some_credit": dict.fromkeys(["RevolvingUtilizationOfUnsecuredLines", "DebtRatio", *LATE], 1)
    | {"MonthlyIncome": -1},
    "credit_default": dict.fromkeys(["LIMIT_BAL", *(f"PAY_AMT{month}" for month in range(1, 7))], -1)
    | {"PAY_0": 1, "PAY_2": 1},
}
IDS_AND_DATES = ["ID", "id", "issue_d", "compas_screening_date", "encounter_id", "patient_nbr"]
IDS_AND_DATES += ["arrival_date", "Date", "ApprovalDate", "AccDate"]
SMALL_ROWS = 10_000
SPLITS_OF_A_SMALL_SET = 3
# A few large amounts decide an RMSE, so one split says little.
SEEDS_FOR_NUMBERS = (7, 8, 9)
IN_THE_TOP_FOLDER = {"german_credit", "hmeq", "credit_default", "adult_train", "bank_marketing"}


@dataclass(frozen=True)
class Split:
    """Of two labels the risky one is 1. Text columns have pandas' categorical type."""

    name: str
    seed: int
    train: pd.DataFrame
    known: pd.Series
    test: pd.DataFrame
    truth: pd.Series

    def labelled(self) -> pd.DataFrame:
        return self.train.assign(label=self.known)


def splits(name: str) -> list[Split]:
    """Each shuffles the rows and holds out the last quarter."""
    target, risky = TWO_CLASSES.get(name, ("target", None))
    path = data_path(f"{name}.csv" if name in IN_THE_TOP_FOLDER else f"more/{name}.csv.gz")
    table = pd.read_csv(path, na_values="?", low_memory=False).drop(columns=IDS_AND_DATES, errors="ignore")
    labels = table.pop(target).astype(float if name in NUMBERS else str)
    labels = labels if risky is None else (labels == risky).astype(int)
    table = table.astype({column: "category" for column in table if table[column].dtype.kind not in "if"})
    cut, found = int(0.75 * len(table)), []
    for_two_classes = range(SPLITS_OF_A_SMALL_SET if cut < SMALL_ROWS else 1)
    for seed in SEEDS_FOR_NUMBERS if name in NUMBERS else for_two_classes:
        order = table.sample(frac=1, random_state=seed).index
        train, test = order[:cut], order[cut:]
        found.append(Split(name, seed, table.loc[train], labels[train], table.loc[test], labels[test]))
    return found
