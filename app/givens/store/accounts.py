"""What the analyst has cost each key, by day. Erasing a session gives nothing back."""

import time
from collections.abc import Mapping

from sqlalchemy import delete, select

from givens.service.budget import Amount
from givens.store.database import Database
from givens.store.tables import analyst_spending as spending


class SqlAccounts:
    def __init__(self, database: Database) -> None:
        self._database = database
        row = database.upsert(spending)
        sums = {name: spending.c[name] + row.excluded[name] for name in ("tokens", "dollars")}
        self._add = row.on_conflict_do_update(index_elements=["day", "payer"], set_=sums | {"at": row.excluded.at})

    async def add(self, day: int, spent: Mapping[str, Amount]) -> None:
        # In one order everywhere, so that two workers cannot deadlock.
        rows = [
            {"day": day, "payer": payer, "tokens": amount.tokens, "dollars": amount.dollars, "at": time.time()}
            for payer, amount in sorted(spent.items())
        ]
        async with self._database.writing() as connection:
            await connection.execute(self._add, rows)

    async def totals(self, day: int, since: float) -> dict[str, Amount]:
        async with self._database.reading() as connection:
            rows = await connection.execute(select(spending).where(spending.c.day == day, spending.c.at > since))
        return {row.payer: Amount(row.tokens, row.dollars) for row in rows}

    async def forget_before(self, day: int) -> None:
        async with self._database.writing(atomic=False) as connection:
            await connection.execute(delete(spending).where(spending.c.day < day))
