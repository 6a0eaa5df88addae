"""A run's logged scalars, kept as CSV, TensorBoard events and a plot."""

import csv
import io
import time
from statistics import fmean

from pipelines.errors import StegoError
from pipelines.io.files import write_bytes
from pipelines.measure import plots
from pipelines.runs import run_folder
from pipelines.runs.run_folder import Run


class History:
    """Each row is the mean of the steps since the row before."""

    def __init__(self, run: Run, last_step: int, *, writes: bool) -> None:
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        self._folder = run.folder
        # Rows past the checkpoint belong to steps that will be taken again.
        self.rows = _read_rows(run, last_step) if (run.folder / run_folder.LOG).exists() else []
        events = str(run.folder / run_folder.TENSORBOARD)
        self._events = EventFileWriter(events, filename_suffix=run_folder.EVENTS_SUFFIX) if writes else None
        self._pending: list[dict[str, float]] = []

    def add(self, logs: dict[str, float]) -> None:
        self._pending.append(logs)

    def end_row(self, step: int, seconds: float) -> dict[str, float]:
        if not self._pending:
            return {}
        means = {name: fmean(logs[name] for logs in self._pending) for name in self._pending[0]}
        self._pending.clear()
        self.rows.append({"step": step, "seconds": seconds, **means})
        if self._events:
            from tensorboard.compat.proto.event_pb2 import Event

            values = [{"tag": name, "simple_value": value} for name, value in means.items()]
            self._events.add_event(Event(wall_time=time.time(), step=step, summary={"value": values}))
            self._events.flush()
        return means

    def save(self) -> None:
        if self.rows:
            text = io.StringIO()
            table = csv.writer(text, lineterminator="\n")
            table.writerow(self.rows[0])
            table.writerows([f"{value:.7g}" for value in row.values()] for row in self.rows)
            write_bytes(self._folder / run_folder.LOG, text.getvalue().encode())

    def close(self) -> None:
        if self._events:
            self._events.close()
            if self.rows:
                plots.curves(self.rows, self._folder / run_folder.CURVES)


def _read_rows(run: Run, last_step: int) -> list[dict[str, float]]:
    try:
        table = csv.DictReader(run.read(run_folder.LOG).decode("utf-8-sig").splitlines())
        rows = [{name: float(value) for name, value in row.items()} for row in table]
        return [row for row in rows if row["step"] <= last_step]
    except (ValueError, TypeError, KeyError, csv.Error) as error:
        raise StegoError(f"{run.folder / run_folder.LOG} is damaged. Remove it to resume with a new log.") from error
