"""Writes the bundled samples. All but the airline figures are SIMULATED, in the layout of a public file.

Run it from anywhere; the same seeds give the same files. The airline figures need the `stats` extra.
"""

from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent


def wander(random: np.random.Generator, length: int, memory: float, size: float) -> np.ndarray:
    """First-order autoregressive noise with standard deviation `size`."""
    values = random.normal(0, size * np.sqrt(1 - memory**2), length)
    for index in range(1, length):
        values[index] += memory * values[index - 1]
    return values


def vehicles(random: np.random.Generator, times: pd.DatetimeIndex, peak: float) -> np.ndarray:
    """Counts with two rush hours on weekdays and one broad afternoon at weekends."""
    hour = times.hour.to_numpy() + times.minute.to_numpy() / 60

    def bump(center: float, width: float) -> np.ndarray:
        return np.exp(-0.5 * ((hour - center) / width) ** 2)

    weekday = 0.8 * bump(7.7, 1.1) + 0.5 * bump(12.5, 3.5) + 0.55 * bump(17.2, 1.6)
    shape = 0.03 + np.where(times.dayofweek < 5, weekday, 0.65 * bump(13.5, 3.8))
    return random.poisson(peak * shape * np.exp(wander(random, len(times), 0.9, 0.06)))


def traffic() -> None:
    random = np.random.default_rng(1)
    times = pd.date_range("2024-02-01 00:14", "2024-02-28 23:59", freq="15min")
    flow = vehicles(random, times, 600)
    table = pd.DataFrame(
        {
            "Local Date": times.strftime("%Y-%m-%d"),
            " Local Time": times.strftime("%H:%M:%S"),
            " Day Type ID": times.dayofweek,
            " Total Carriageway Flow": flow,
            " Speed Value": (115 - 14 * (flow / 600) ** 2 + random.normal(0, 2, len(times))).round(1),
            " Quality Index": 15,
        }
    )
    title = "TMU ID, Legacy TMU ID, Site Name\n0,0,SIMULATED site: these counts were never measured\n\n"
    (HERE / "traffic_simulated.csv").write_text(title + table.to_csv(index=False, lineterminator="\n"))


def pems() -> None:
    """Dated so that one split date serves the real files too."""
    random = np.random.default_rng(2)
    for part, first, days in (("train", "2016-02-18", 9), ("test", "2016-03-04", 3)):
        dates = pd.bdate_range(first, periods=days)
        times = pd.DatetimeIndex(
            np.concatenate([pd.date_range(day, periods=288, freq="5min") for day in dates])
        )
        table = pd.DataFrame(
            {
                "5 Minutes": times.strftime("%d/%m/%Y %H:%M"),
                "Lane 1 Flow (Veh/5 Minutes)": vehicles(random, times, 130),
                "# Lane Points": 1,
                "% Observed": 100,
            }
        )
        table.to_csv(HERE / f"pems_{part}_simulated.csv", index=False, lineterminator="\n")


def sales() -> None:
    random = np.random.default_rng(3)
    weeks, planned, products = pd.date_range("2022-01-03", periods=110, freq="W-MON"), 10, []
    for sku in range(1, 9):
        discount = random.choice([0, 0.1, 0.25], len(weeks), p=[0.7, 0.2, 0.1])
        featured = random.random(len(weeks)) < 0.2
        demand = random.uniform(3, 5.5) - 2.2 * np.log1p(-discount) + 0.4 * featured
        sold = random.poisson(np.exp(demand + wander(random, len(weeks), 0.7, 0.15)))
        product = {
            "week": weeks.strftime("%m/%d/%Y"),
            "sku": sku,
            "weekly_sales": [*sold[:-planned], *[""] * planned],  # the last weeks are a price plan
            "feat_main_page": np.where(featured, "TRUE", "FALSE"),
            "color": random.choice(["black", "blue", "red"]),
            "price": (random.uniform(8, 60) * (1 - discount)).round(2),
            "vendor": sku % 3 + 1,
        }
        products.append(pd.DataFrame(product))
    pd.concat(products).to_csv(HERE / "sales_simulated.csv", index=False, lineterminator="\n")


def stores() -> None:
    """Four years of sales, the week that follows, and a calendar of the promotions from then on."""
    random = np.random.default_rng(6)
    weeks, known, parts = pd.date_range("2022-01-03", periods=221, freq="W-MON"), 208, []
    regions = {"Harbour": "South", "Market": "South", "Station": "North", "Bridge": "North"}
    for product, price in {"coffee": 6.5, "tea": 3.2, "cocoa": 4.1, "juice": 2.4}.items():
        promoted = random.random(len(weeks)) < 0.15
        shared = 0.2 * np.cos(2 * np.pi * np.arange(len(weeks)) / 52) + wander(random, len(weeks), 0.8, 0.08)
        for store, region in regions.items():
            demand = random.uniform(3.5, 5) + shared + 0.6 * promoted + random.normal(0, 0.1, len(weeks))
            columns = {"week": weeks, "store": store, "region": region, "product": product}
            columns["units"] = random.poisson(np.exp(demand))
            columns |= {"price": np.where(promoted, round(0.8 * price, 2), price), "promotion": promoted * 1}
            parts.append(pd.DataFrame(columns))
    table = pd.concat(parts)
    ahead = table[table["week"] >= weeks[known]]
    files = {
        "stores": table[table["week"] < weeks[known]],
        "stores_next_week": ahead[ahead["week"] == weeks[known]],
        "stores_promotions": ahead[ahead["promotion"] == 1].drop(columns=["units", "region"]),
    }
    for name, rows in files.items():
        rows.to_csv(HERE / f"{name}_simulated.csv", index=False, lineterminator="\n")


def weather() -> None:
    random = np.random.default_rng(4)
    times = pd.date_range("2024-03-01", periods=24 * 90, freq="h")
    front = wander(random, len(times) + 6, 0.98, 1)
    wind = np.array(["SE", "cv", "NE", "NW"])[np.digitize(front[6:], [-0.5, 0, 0.5])]
    daily = -4 * np.cos(2 * np.pi * (times.hour.to_numpy() - 3) / 24)
    temperature = np.linspace(6, 20, len(times)) + daily - 3 * front[:-6] + random.normal(0, 0.5, len(times))
    table = {
        "date": times,
        "pollution": np.exp(4 - 0.6 * front[:-6]).round(),
        "dew": (temperature - daily - 8 + random.normal(0, 1, len(times))).round().astype(int),
        "temp": temperature.round(),
        "press": (1015 + 7 * front[6:]).round(),
        "wnd_dir": wind,
        "wnd_spd": random.gamma(2, 2 + 4 * (wind == "NW")).round(2),
        "snow": 0,
        "rain": (front[6:] < -1.7).astype(int),
    }
    pd.DataFrame(table).to_csv(HERE / "weather_simulated.csv", index=False, lineterminator="\n")


def etth1() -> None:
    """Six loads and an oil temperature. It ends where the protocol does, so one experiment serves both."""
    random = np.random.default_rng(5)
    times = pd.date_range(end="2018-02-20 23:00", periods=1500, freq="h")
    table = {"date": times}
    for name, level in {"HUFL": 8, "HULL": 2, "MUFL": 5, "MULL": 1, "LUFL": 3, "LULL": 1, "OT": 15}.items():
        daily = np.sin(2 * np.pi * (times.hour.to_numpy() / 24 + random.random()))
        table[name] = (level * (1 + 0.4 * daily + wander(random, len(times), 0.95, 0.25))).round(2)
    pd.DataFrame(table).to_csv(HERE / "etth1_simulated.csv", index=False, lineterminator="\n")


def network() -> None:
    """Speeds at 12 sensors on a ring road. A queue starts anywhere, and spreads back one sensor a step."""
    random, sensors, steps = np.random.default_rng(7), 12, 4 * 288
    hour = np.arange(steps) % 288 / 12
    rush = np.exp(-0.5 * ((hour - 8) / 1.2) ** 2) + np.exp(-0.5 * ((hour - 17) / 1.5) ** 2)
    starts = (random.random((steps, sensors)) < 0.004 + 0.02 * rush[:, None]) * random.uniform(
        0.5, 1, (steps, 1)
    )
    queue = np.zeros((steps, sensors))
    for step in range(1, steps):
        queue[step] = np.maximum.reduce(
            [0.7 * queue[step - 1], 0.85 * np.roll(queue[step - 1], -1), starts[step]]
        )
    speeds = random.uniform(60, 68, sensors) * (1 - 0.7 * queue) + random.normal(0, 1, queue.shape)
    table = pd.DataFrame(speeds.round(1), columns=700_101 + np.arange(sensors))
    table.to_csv(HERE / "network_speed_simulated.csv", index=False, lineterminator="\n")
    links = pd.DataFrame(np.roll(np.eye(sensors, dtype=int), 1, axis=1))
    links.to_csv(HERE / "network_links_simulated.csv", index=False, header=False, lineterminator="\n")


def airline() -> None:
    """Real: Box and Jenkins' series G, as statsforecast ships it."""
    from statsforecast.utils import AirPassengers

    months = pd.period_range("1949-01", periods=len(AirPassengers), freq="M")
    table = pd.DataFrame({"Month": months.strftime("%Y-%m-01"), "#Passengers": AirPassengers.astype(int)})
    table.to_csv(HERE / "airline.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    for write in (traffic, pems, sales, stores, weather, etth1, network, airline):
        write()
