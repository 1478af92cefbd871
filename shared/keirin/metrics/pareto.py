"""Non-dominated sorting (Deb et al., 2002). Lower is better in every coordinate."""

from collections.abc import Sequence

Vector = Sequence[float]


def dominates(one: Vector, other: Vector) -> bool:
    return all(a <= b for a, b in zip(one, other, strict=True)) and tuple(one) != tuple(other)


def front_numbers(vectors: Sequence[Vector]) -> list[int]:
    """0 for those that nothing dominates, 1 for those that only these dominate, and so on."""
    fronts: list[list[Vector]] = []
    numbers = [0] * len(vectors)
    for index in sorted(range(len(vectors)), key=lambda index: tuple(vectors[index])):  # dominators come first
        vector = vectors[index]
        free = (n for n, front in enumerate(fronts) if not any(dominates(other, vector) for other in reversed(front)))
        numbers[index] = number = next(free, len(fronts))
        fronts += [[]] if number == len(fronts) else []
        fronts[number].append(vector)
    return numbers
