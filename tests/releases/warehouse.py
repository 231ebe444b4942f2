"""An archive's warehouse: an SQLite file that a schedule reads, and delivers to."""

import pandas as pd

from tests.support.nights import Night
from tests.support.warehouse import Warehouse

CONNECTION = "SVMQ_CONNECTION_DW"


def warehouse_in(folder):
    return Warehouse(f"sqlite:///{folder}/exchange/warehouse.db")


def deliver_to_a_table(admin, folder, receiver):
    """One run is published, and the next is held, as its book is the same. Returns their jobs."""
    warehouse_in(folder).put("book", pd.read_parquet(folder / "inputs" / "book.parquet"))
    night = Night(admin, "warehouse", folder, receiver)
    night.add(
        "steady",
        input="sql://dw",
        query="SELECT * FROM book WHERE opened <= :date",
        output="sql://dw/scores",
        reasons="adverse",
        by="region",
        webhook=None,
    )
    admin.schedules.pause("warehouse")
    return {
        "in a table": night.run(None, "published")["job_id"],
        "held from a table": night.run(None, "held")["job_id"],
    }
