"""Folded stacks, and the shares that tests ask of them."""

import re


class Folded:
    def __init__(self, text: str) -> None:
        self.stacks: dict[str, float] = {}
        for line in filter(None, text.split("\n")):
            stack, _, weight = line.rpartition(" ")
            self.stacks[stack] = self.stacks.get(stack, 0) + float(weight)
        self.total = sum(self.stacks.values())

    def weight(self, pattern: str) -> float:
        """The weight of the stacks whose text, `process;outer;inner`, has a match."""
        return sum(weight for stack, weight in self.stacks.items() if re.search(pattern, stack))

    def share(self, pattern: str, of: str = "") -> float:
        """Among the stacks that match `of`, the share from 0 to 1 that match `pattern`."""
        among = {stack: weight for stack, weight in self.stacks.items() if re.search(of, stack)}
        assert among, f"no stack matches {of!r} in {self}"
        matching = sum(weight for stack, weight in among.items() if re.search(pattern, stack))
        return matching / sum(among.values())

    def only(self, pattern: str) -> "Folded":
        """The stacks that match, for a failure's message."""
        return Folded("\n".join(f"{stack} {weight}" for stack, weight in self.stacks.items() if re.search(pattern, stack)))

    def __repr__(self) -> str:
        heaviest = sorted(self.stacks.items(), key=lambda item: -item[1])[:8]
        return "\n".join([f"total {self.total:g}"] + [f"{weight:g} {stack[-400:]}" for stack, weight in heaviest])


def assert_same_top(count: int, ours: dict[str, float], theirs: dict[str, float], slack: float = 0.005) -> None:
    """Each side's largest shares are the other's too, within sampling noise."""
    for shares in (ours, theirs):
        assert len(shares) >= count
        for name in sorted(shares, key=lambda name: -shares[name])[:count]:
            pair = ours.get(name, 0), theirs.get(name, 0)
            assert abs(pair[0] - pair[1]) <= slack + 0.3 * max(pair), f"{name}: ours and theirs are {pair}"
