"""A small simulated table with every kind of column, and a quick experiment on it."""

import numpy as np
import pandas as pd

HORIZON = 4


def shop(days=150, stores=3, seed=0):
    """Daily sales with gaps. The last rows of each store hold only what is known ahead."""
    random, tables = np.random.default_rng(seed), []
    for store in range(stores):
        length = days - 10 * store
        day = pd.date_range(end="2024-06-30", periods=length)
        price = random.uniform(5, 9, length).round(2)
        weekly = 1 + 0.4 * np.sin(2 * np.pi * day.day_of_week.to_numpy() / 7)
        sales = (store + 1) * 300 * weekly / price * random.lognormal(0, 0.1, length)
        table = pd.DataFrame(
            {
                "day": day,
                "store": f"store {store}",
                "sales": sales,
                "margin": random.normal(0.2, 1, length),
                "price": price,
                "offer": random.integers(0, 2, length),
                "display": random.choice(["aisle", "door", "till"], length),
                "visits": sales * random.uniform(2, 3, length),
                "weather": random.choice(["dry", "wet"], length),
                "area": 100.0 + 35 * store,
                "region": ["north", "south"][store % 2],
            }
        )
        for column in ("sales", "margin", "price", "visits", "weather"):
            table.loc[random.choice(length - 2 * HORIZON, 12), column] = np.nan
        table.loc[length - HORIZON :, ["sales", "margin", "visits", "weather"]] = np.nan
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def experiment(model, data=None, **sections):
    return {
        "data": {"time": "day", "series": "store", "target": "sales", **(data or {})},
        "window": {"horizon": HORIZON, "lookback": 14},
        "split": {"test": 12},
        "model": model,
        "training": {"steps": 4, "learning_rate": 0.01, "refit": False},
        "backend": "torch",
        **sections,
    }
