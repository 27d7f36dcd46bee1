"""The study in words: its findings, and the HTML page that holds them with every table."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from altgrid.reporting.canvas import png
from altgrid.reporting.page import Page
from altgrid.studies.panel import figures
from altgrid.studies.panel.design import CANDIDATES, SeasonWindow
from altgrid.studies.panel.study import PanelStudy
from altgrid.years import describe_years

LEVEL = 0.05
FEW_SITES = 10
SHARED_WEATHER = 0.2
HEADINGS = {
    "n": "Predictions",
    "training_n": "Training rows",
    "baseline_rmse": "Baseline RMSE (m)",
    "persistence_rmse": "Same as last year, RMSE (m)",
    "monsoon_rmse": "Jun-Aug, RMSE (m)",
    "selected_rmse": "Selected, RMSE (m)",
    "rmse": "RMSE (m)",
    "bias": "Bias (m)",
    "p": "p",
    "p_sitewise": "p, sitewise",
    "p_common": "p, common",
    "ci_low": "95 % from",
    "ci_high": "95 % to",
    "sitewise_median": "Sitewise median (mm)",
    "sitewise_97_5": "Sitewise 97.5 % (mm)",
    "common_highest": "Highest common (mm)",
    "nearest_training_km": "Nearest training point (km)",
    "alt": "ALT (m)",
    "alt_lower": "90 % from (m)",
    "alt_upper": "90 % to (m)",
    "baseline_alt": "Without precipitation (m)",
    "previous_alt": "Last year (m)",
    "measured_trend": "Measured trend (m a year)",
    "mapped_trend": "Mapped trend (m a year)",
}
MOST_ROWS = 200
PAPER = (
    "Seasonal Precipitation Provides Modest Incremental Information for Retrospective Estimation "
    "of Active-Layer Thickness at Monitored Sites Along the Qinghai-Tibet Engineering Corridor"
)


def findings(summary: dict[str, Any]) -> list[str]:
    error = summary["measurement_error"]

    def gain(name: str) -> str:
        metres = summary[f"{name}_delta_rmse"]
        return (
            f"makes the RMSE {_change(metres)}, which is {100 * abs(metres) / error:.1f} % of the "
            f"±{1000 * error:g} mm error of one measurement "
            f"(p = {summary[f'p_{name}_sitewise']:.3g} with sitewise shifts, "
            f"{summary[f'p_{name}_common']:.3g} with common shifts)"
        )

    def errors(scores: dict[str, Any]) -> str:
        return (
            f"{describe_years(scores['test_years'])}, the baseline's RMSE is "
            f'{scores["baseline_rmse"]:.3f} m, and "same as last year" gives '
            f"{scores['persistence_rmse']:.3f} m"
        )

    sentences = [
        _verdict(summary),
        f"Over {summary['predictions']:,} predictions for {errors(summary)}.",
        f"A precipitation window chosen on training data alone {gain('selected')}.",
        f"The best of {len(CANDIDATES)} windows in hindsight "
        f"({SeasonWindow(**summary['best_window']).label}) {gain('max')}.",
    ]
    if (correlation := summary["precipitation_correlation"]) > SHARED_WEATHER:
        sentences.append(
            f"Monsoon precipitation correlates at {correlation:.2f} between sites, on average. "
            "The sitewise test takes them to be independent, so its p is likely to be too small."
        )
    if summary["sites"] < FEW_SITES:
        sentences.append(f"With only {summary['sites']} sites, bootstrap intervals are too narrow.")
    if longer := summary.get("without_precipitation"):
        sentences.append(f"Temperature outlasts precipitation. Tested on {errors(longer)}.")
    if mapped := summary.get("map"):
        sentences.append(
            f"At {mapped['sites']} sites, the map has a bias of {mapped['bias']:+z.3f} m and an "
            f"RMSE of {mapped['rmse']:.3f} m. Its training data held "
            f"{len(mapped['training_sites'])} of the panel's sites."
        )
        if mapped["held_out_rmse"]:
            sentences[-1] += (
                f" Held out, the RMSE at {mapped['held_out_sites']} of those is "
                f"{mapped['held_out_rmse']:.3f} m."
            )
    return sentences


def _change(gain: float) -> str:
    return f"{abs(1000 * gain):.1f} mm {'better' if gain >= 0 else 'worse'}"


def _verdict(summary: dict[str, Any]) -> str:
    """Rests on the maximum statistic, which allows for the search among windows."""
    lowest = 1 / (summary["common_shifts"] + 1)
    if summary["max_delta_rmse"] <= 0:
        return "Precipitation does not help: no fixed window improves on the baseline."
    if summary["p_max_common"] <= LEVEL:
        return "Precipitation helps, at the 5 % level, even when sites share their weather."
    if summary["p_max_sitewise"] > LEVEL:
        why = "Neither test tells the best gain from chance at the 5 % level."
    elif lowest > 2 * LEVEL:
        why = (
            "The sitewise test finds the best gain significant, but the panel has too few years "
            "for the common test to check that."
        )
    elif summary["p_max_common"] <= lowest:
        return (
            "Precipitation may help. The best gain is significant with sitewise shifts and exceeds "
            "every common shift, but the panel has too few years for that test to reach 5 %."
        )
    else:
        why = (
            "Only the sitewise test finds the best gain significant. Weather and unusual years "
            "that sites share can do that alone."
        )
    return f"An effect of precipitation is not established. {why}"


def for_reading(table: pd.DataFrame, error: float) -> pd.DataFrame:
    """Plain headings, and gains in millimetres beside their share of the measurement error."""
    shown = {}
    for column, values in table.items():
        heading = HEADINGS.get(column) or _plain_heading(column)
        if column == "delta_rmse":
            shown["Gain (mm)"] = _millimetres(values)
            if "ci_low" in table:
                low, high = _millimetres(table["ci_low"]), _millimetres(table["ci_high"])
                shown["95 % interval (mm)"] = low + " to " + high
            shown[f"Of the ±{1000 * error:g} mm error"] = (100 * values / error).map(
                "{:+z.1f} %".format
            )
        elif column.startswith(("sitewise_", "common_")):
            shown[heading] = _millimetres(values)
        elif values.dtype == bool:
            shown[heading] = values.map({True: "yes", False: "no"})
        elif not ("delta_rmse" in table and column.startswith(("ci_", "delta_", "share_"))):
            shown[heading] = values
    return pd.DataFrame(shown)


def _plain_heading(column: str) -> str:
    words = column.replace("_mm", " (mm)").replace("_percent", " (%)").replace("_", " ")
    return words.capitalize()


def _millimetres(metres: pd.Series) -> pd.Series:
    return (1000 * metres).map("{:+z.1f}".format).where(metres.notna())


class PanelReport:
    """Builds `page`, and keeps each figure as a PNG in `pictures`."""

    def __init__(self, study: PanelStudy) -> None:
        self.study, self.summary, self.tables = study, study.summary, study.tables
        self.pictures: dict[str, bytes] = {}
        self.page = Page(
            "Seasonal precipitation and active-layer thickness",
            f"A retrospective study of {self.summary['sites']} monitored sites, tested on "
            f"{describe_years(self.summary['test_years'])}",
            synthetic=self.summary["synthetic"],
        )
        self.page.add("<style>.gains td {{ white-space: nowrap; }}</style>")
        self._findings()
        self._data()
        self._core()
        self._nulls()
        self._sensitivity()
        self._learners()
        self._thermal()
        self._transfer()
        self._map()
        self._estimates()

    def _figure(self, name: str, figure: Figure, title: str, caption: str = "") -> None:
        self.pictures[name] = png(figure, dpi=150)
        self.page.figure(self.pictures[name], title, caption)

    def _gains(self, name: str, labels: pd.Series, title: str, caption: str = "") -> None:
        self._figure(name, figures.gains(self.study, self.tables[name], labels), title, caption)

    def _table(self, name: str, title: str, hide: str = "", digits: int = 3) -> None:
        if name not in self.tables:
            return
        table = self.tables[name].drop(columns=hide.split())
        shown = for_reading(table.head(MOST_ROWS), self.summary["measurement_error"])
        cut = f"The first {MOST_ROWS} rows of " if len(table) > MOST_ROWS else ""
        self.page.add('<div class="{}">', "gains" if "delta_rmse" in table else "")
        self.page.table(shown, title, f"{cut}{name}.csv", digits)
        self.page.add("</div>")

    def _section(self, title: str, part: str, *names: str) -> bool:
        """Start a section, with its notes. False if it has no tables to show."""
        notes = self.summary["notes"].get(part, [])
        has_tables = any(name in self.tables for name in names)
        if notes or has_tables:
            self.page.section(title)
        for note in notes:
            self.page.note(note)
        return has_tables

    def _findings(self) -> None:
        summary, page = self.summary, self.page
        page.section("Findings")
        verdict, *details = findings(summary)
        page.text(verdict)
        page.facts(
            [
                (f"{summary['baseline_rmse']:.3f} m", "RMSE of the baseline"),
                (f"{summary['persistence_rmse']:.3f} m", 'RMSE of "same as last year"'),
                (_change(summary["selected_delta_rmse"]), "with a window chosen on training data"),
                (f"±{1000 * summary['measurement_error']:g} mm", "error of one ALT measurement"),
            ]
        )
        page.bullets(details)
        page.note(
            "This study is retrospective. Its predictors include the target year's own weather and "
            "each site's earlier ALT, so it is not a forecast, it does not apply to unmonitored "
            "ground, and a gain does not show a cause."
        )
        page.text(f'The methods are those of "{PAPER}", called the paper below.')

    def _data(self) -> None:
        self.page.section("Data")
        self._figure("sites", figures.sites(self.study), "The sites and their measurements")
        self._table("overview", "What the study rests on")
        inputs = self.summary.get("inputs", {})
        self.page.bullets(f"{role.capitalize()}: {Path(inputs[role]).name}" for role in inputs)
        if len(self.tables["screening"]):
            self._table("screening", "Screening")
        self._figure("climatology", figures.climatology(self.study), "Precipitation by month")
        with self.page.folded("Precipitation by season and month"):
            self._table("climatology", "Means over complete years", digits=1)

    def _core(self) -> None:
        self.page.section("Windows")
        self.page.text(
            "The baseline has an effect for each site, a quadratic trend, last year's ALT, and "
            "annual air temperature at the lag with the lowest BIC. Each test year is predicted by "
            "models fitted to earlier years alone. A window adds one season's mean precipitation "
            "over four years; lag 0 is the target year, and a cold season belongs to the year in "
            "which it ends. The gain is the baseline's RMSE less the other model's, so a "
            "negative gain means a worse estimate. Intervals come "
            f"from {self.summary['bootstraps']:,} resamples of whole sites, without refitting; "
            "they do not allow for years that are unusual at all sites together."
        )
        self._figure("origins", figures.origins(self.study), "Rolling origins and their errors")
        self._gains("core", self.tables["core"]["model"], "Gains over the baseline")
        self._table("core", "Rolling validation", "sites n baseline_rmse")
        caption = "The best of these is picked with hindsight, so its gain is optimistic."
        self._gains("candidates", self.tables["candidates"]["window"], "All windows", caption)
        with self.page.folded("Every window, and every origin"):
            self._table("candidates", "Fixed windows", "season lag sites n baseline_rmse")
            self._table("folds", "Choices and errors at each origin")

    def _nulls(self) -> None:
        shifts = self.summary["common_shifts"]
        self.page.section("Shift tests")
        self.page.text(
            "Both tests move precipitation round in time by at least four years, all windows "
            "together, and repeat the whole evaluation. The sitewise test gives each site its own "
            f"shift ({self.summary['permutations']:,} permutations), as if sites were independent. "
            "Neighbours share their weather, so it can find an effect where there is none. The "
            f"common test gives all sites one shift and keeps what they share. With {shifts} such "
            f"shifts, its p cannot fall below {1 / (shifts + 1):.3f}."
        )
        self._figure("nulls", figures.nulls(self.study), "Observed gains against shifted ones")
        with self.page.folded("The null distribution of every statistic"):
            self._table("nulls", "Shift tests")

    def _sensitivity(self) -> None:
        if not self._section("Sensitivity", "sensitivity", "boundaries", "leave_out"):
            return
        hide = "season lag sites n baseline_rmse"
        if "boundaries" in self.tables:
            self._gains("boundaries", self.tables["boundaries"]["window"], "Season boundaries")
        self._table("boundaries", "Season boundaries", hide)
        self._table("boundary_maximum", "The best boundary, allowing for the search")
        self._table("cutoff", "With and without the target year's precipitation", hide)
        self._table("start_years", "Jun-Aug, lags 0-3, by first test year", "sites n")
        self._table("leave_out", "Leaving out sites", "sites n baseline_rmse")

    def _learners(self) -> None:
        if self._section("Learners", "learners", "learners"):
            self.page.text(
                "Each learner is fitted without and with Jun-Aug precipitation at lags 0-3, using "
                "the setting that did best at the two origins before the test year."
            )
            self._gains("learners", self.tables["learners"]["learner"], "Gains by learner")
            self._table("learners", "Paired learners", "sites n")

    def _thermal(self) -> None:
        if self._section("Thermal state", "thermal", "thermal_models"):
            self.page.text(
                "The main test is whether a term for mean annual ground temperature (MAGT) times "
                "Jun-Aug precipitation lowers the held-out error. The rest is descriptive, and its "
                "p values take sites to be independent."
            )
            self._table("thermal_models", "The MAGT interaction")
            self._table("thermal_tests", "Exploratory tests")
            caption = "Dotted lines part the classes of GB 50324."
            self._figure("thermal", figures.thermal(self.study), "Gain and MAGT", caption)
            self._gains("thermal_classes", self.tables["thermal_classes"]["group"], "Gain by class")
            self._table("thermal_classes", "GB 50324 classes, and the -1 °C split", "scheme n")

    def _transfer(self) -> None:
        if self._section("Transfer", "transfer", "transfer"):
            self.page.text(
                "Each of five latitude blocks is predicted from earlier years of the other four, "
                "with no site effects, without and with Jun-Aug precipitation at lags 0-3. Only "
                "the mode without ALT history stands for ground that was never monitored."
            )
            self._table("transfer", "All blocks pooled")
            modes = self.tables["transfer_blocks"].groupby("mode", sort=False)
            for number, (mode, blocks) in enumerate(modes, start=1):
                pooled = self.tables["transfer"].set_index("mode").loc[[mode]]
                labels = [f"{row.south:.2f} to {row.north:.2f}°N" for row in blocks.itertuples()]
                rows, names = pd.concat([blocks, pooled]), pd.Series([*labels, "All blocks"])
                self._figure(f"transfer_{number}", figures.gains(self.study, rows, names), mode)
            with self.page.folded("Every block"):
                self._table("transfer_blocks", "Latitude blocks", "south north n")

    def _map(self) -> None:
        if self._section("The map", "map", "map_scores"):
            self.page.text(
                "The map's cell at each site, against every measurement in the years that it "
                "covers. Bias is mapped less measured. Coverage is the share of measurements "
                "inside the map's 90 % interval. Unlike the models above, the map does not use a "
                "site's ALT of the year before. A row for the map's own validation scores the "
                "predictions that were made for training sites by models that had not seen them."
            )
            self._figure("map", figures.mapped(self.study), "The map against the panel")
            self._table("map_scores", "The map's scores")
            with self.page.folded("Every site, and whether the map was trained on it"):
                self._table("map_sites", "The map at each site")

    def _estimates(self) -> None:
        self.page.section("Estimates")
        if "estimates" not in self.tables:
            self.page.text(
                "None. An end-of-season estimate needs a site's ALT in the year before, "
                "temperature to the end of that year, and precipitation to August of the new one."
            )
            return
        first = self.tables["estimates"].iloc[0]
        held = first["past_coverage"]
        self.page.text(
            "End-of-season estimates from the baseline and Jun-Aug precipitation at lags 0-3. They "
            "are not measurements. The interval spans 90 % of the errors in earlier test years "
            f"(RMSE {first['past_rmse']:.3f} m)."
            + (
                f" Made that way in those years, it held {held:.0%} of the measurements."
                if held >= 0
                else ""
            )
        )
        self._table("estimates", "Sites not yet measured", "past_rmse past_coverage", digits=2)
