import random

from givens.core.ledger.table import Table


def test_groups_follow_their_rows_and_a_copy_goes_its_own_way():
    def divisors(number):
        return [divisor for divisor in (2, 3, 5) if number % divisor == 0]

    chance = random.Random(1)
    pairs = [(Table(divisors, {"a": 6}), {"a": 6})]
    for _ in range(500):
        table, plain = chance.choice(pairs)
        if chance.random() < 0.03:
            pairs.append((table.copy(), plain.copy()))
        key = chance.choice("abcdefgh")
        table[key] = plain[key] = chance.randrange(30)
        for table, plain in pairs:
            assert table == plain
            for divisor in (2, 3, 5):
                assert sorted(table.group(divisor)) == sorted(row for row in plain.values() if row % divisor == 0)
