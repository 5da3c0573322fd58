"""Runs the manual's GROUP BY queries on a local Spark, and checks that their exports give the raw rows' result.

It needs Java and `pip install pyspark`.

python -m tests.on_demand.group_by_on_spark
"""

import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

import bayesbatch

MANUAL = Path(__file__).parents[2] / "docs" / "large-data.md"
JOB = {"family": "poisson", "segment": "region", "half_life": 2}


def simulated_policies(rows=50_000, regions=40):
    random = np.random.default_rng(0)
    region, exposure = random.integers(regions, size=rows), random.uniform(0.1, 1, rows).round(3)
    claims = random.poisson(exposure * random.gamma(5, 0.02, regions)[region])
    columns = {"region": [f"{each:03d}" for each in region], "year": random.integers(2020, 2025, rows)}
    return pd.DataFrame(columns | {"exposure": exposure, "claims": claims, "frequency": claims / exposure})


def figures(result):
    return result.results.drop(columns=["rows", "first_row"]).sort_values("region", ignore_index=True)


def main(folder):
    policies = simulated_policies()
    policies.to_parquet(folder / "policies.parquet")
    expected = figures(bayesbatch.run(policies, **JOB, convention="total"))
    spark = (
        SparkSession.builder.master("local[1]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.warehouse.dir", str(folder / "warehouse"))
        .getOrCreate()
    )
    spark.read.parquet(str(folder / "policies.parquet")).createOrReplaceTempView("policies")
    of_totals, of_rates = re.findall(r"```sql\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    for name, query in (("totals", of_totals), ("rates", of_rates)):
        spark.sql(query).repartition(3).write.partitionBy("year").parquet(str(folder / name))
        for form, source in (("a folder of Parquet", folder / name), ("an Arrow table", spark.sql(query).toArrow())):
            pd.testing.assert_frame_equal(
                figures(bayesbatch.run(source, **JOB, convention="total")), expected, rtol=1e-6
            )
            print(f"Spark {spark.version}, {name}, as {form}: the same {len(expected)} rows of results")
    spark.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
