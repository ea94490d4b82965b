"""The analyst's budget, for each key and day.

A worker counts what it spends at once, and learns what the others spent through the database, so no request waits.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Protocol

from givens.core.text.jsontext import printable
from givens.service.cost.prices import Prices
from givens.service.errors import StoreError
from givens.service.log import log
from givens.service.ports import Caller
from givens.service.records import LateReading, TurnRecord, Usage

SHARE_SECONDS = 1
_DAY = 86_400


@dataclass(frozen=True, slots=True)
class Amount:
    tokens: float = 0
    dollars: float = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens + other.tokens, self.dollars + other.dollars)

    def reaches(self, limit: "Amount") -> bool:
        return self.tokens >= limit.tokens or self.dollars >= limit.dollars


class Accounts(Protocol):
    """What all workers have spent. A day is counted from 1970, in UTC."""

    async def add(self, day: int, spent: Mapping[str, Amount]) -> None: ...

    async def totals(self, day: int, since: float) -> dict[str, Amount]:
        """Of the keys that have spent something after the time `since`."""

    async def forget_before(self, day: int) -> None: ...


class Budget:
    def __init__(
        self,
        accounts: Accounts,
        prices: Prices,
        tokens: int | None,
        dollars: float | None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._accounts, self._prices, self._clock = accounts, prices, clock
        self._limit = Amount(inf if tokens is None else tokens, inf if dollars is None else dollars)
        self._day, self._read_at = self._today(), 0.0
        self._totals: dict[str, Amount] = {}
        self._unshared: dict[str, Amount] = {}
        self._warned = False

    def is_spent(self, caller: Caller) -> bool:
        self._turn_day()
        return self._totals.get(caller.payer, Amount()).reaches(self._limit)

    def observe(self, record: TurnRecord) -> None:
        self._spend(record.payer, record.analyst_model, record.tokens.of_analyst)

    def analysed(self, record: TurnRecord, reading: LateReading) -> None:
        self._spend(record.payer, reading.model or record.analyst_model, reading.usage)

    async def follow(self) -> None:
        """Runs until it is cancelled."""
        while True:
            await asyncio.sleep(SHARE_SECONDS)
            await self.share()

    async def share(self) -> None:
        """Tell the database what this worker spent, and learn the rest. If that fails, the next call makes up."""
        self._turn_day()
        day, started, unshared = self._day, time.time(), self._unshared
        sending = dict(unshared)
        try:
            if not self._read_at:
                await self._accounts.forget_before(day - 1)
            if sending:
                await self._accounts.add(day, sending)
            for payer, sent in sending.items():
                if (now := unshared.pop(payer)) is not sent:
                    unshared[payer] = Amount(now.tokens - sent.tokens, now.dollars - sent.dollars)
            # A minute's overlap leaves room for clocks that differ.
            totals = await self._accounts.totals(day, self._read_at - 60)
        except StoreError as error:
            log.warning("budget_not_shared", detail=str(error))
            return
        if day == self._day:
            self._totals |= {payer: total + unshared.get(payer, Amount()) for payer, total in totals.items()}
            self._read_at = started

    def _spend(self, payer: str, model: str | None, usage: Usage) -> None:
        if usage.tokens <= 0 or self._limit == Amount(inf, inf):
            return
        self._turn_day()
        amount = Amount(usage.tokens, self._dollars(model, usage))
        for sums in (self._totals, self._unshared):
            sums[payer] = sums.get(payer, Amount()) + amount

    def _dollars(self, model: str | None, usage: Usage) -> float:
        if self._limit.dollars == inf:
            return 0
        cost = self._prices.cost(model, usage)
        if cost is None and not self._warned:
            self._warned = True
            advice = "Its calls do not count towards analyst_budget_usd. Give it a price, or set analyst_budget_tokens."
            log.warning("analyst_unpriced", model=printable(model or ""), detail=advice)
        return cost or 0

    def _turn_day(self) -> None:
        if (today := self._today()) != self._day:
            self._day, self._read_at, self._totals, self._unshared = today, 0, {}, {}

    def _today(self) -> int:
        return int(self._clock() // _DAY)
