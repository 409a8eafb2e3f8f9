"""Where a job's rows are kept and searched."""

from contextlib import AbstractContextManager, closing
from typing import Protocol

from somcli.backends import Work, choose_backend
from somcli.backends.base import Backend
from somcli.config import Config
from somcli.formats.array_table import ArrayTable
from somcli.formats.tables import Table
from somcli.training.intake import Intake
from somcli.training.rows import LocalRows, Rows


class Host(Protocol):
    def check(self, config: Config) -> None:
        """Refuse, before any data is read, a job that cannot run here."""

    def load(self, table: Table, intake: Intake, memory: int) -> AbstractContextManager[Rows]:
        """Read the table, and leave what was seen in `intake.census`."""

    def backend(self, config: Config, work: Work) -> Backend: ...


class ThisMachine:
    def check(self, config: Config) -> None:
        if config.device != "auto":
            self.backend(config, Work(0))

    def load(self, table: Table, intake: Intake, memory: int) -> AbstractContextManager[Rows]:
        # Half of the budget holds rows, and the rest the chunks being worked on. An array is held already.
        budget = float("inf") if isinstance(table, ArrayTable) else memory // 2
        return closing(LocalRows(intake.chunks(table), budget))

    def backend(self, config: Config, work: Work) -> Backend:
        return choose_backend(config.device, config.threads, work)
