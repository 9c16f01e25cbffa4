"""Hidden Markov models for the tests, and probabilities by enumerating every hidden path."""
import itertools
import json
import math
from collections import defaultdict
from typing import NamedTuple


class Model(NamedTuple):
    """It observes the column `output`, whose values are 0, 1 and so on."""

    states: list
    initial: list
    transitions: list
    emissions: list

    def save(self, path, name="m"):
        outputs = len(self.emissions[0])
        model = self._asdict() | {
            "name": name,
            "observations": [{"of": "output", "cuts": list(range(1, outputs))}],
            "emissions": [[*row, 0] for row in self.emissions],
        }
        path.write_text(json.dumps({"version": 1, "models": [model]}))
        return path

    def weight(self, path, outputs):
        moves = math.prod(self.transitions[a][b] for a, b in zip(path, path[1:]))
        emissions = math.prod(self.emissions[state][v] for state, v in zip(path, outputs))
        return self.initial[path[0]] * moves * emissions

    def paths(self, outputs):
        """Each path of states with its probability, given the outputs."""
        every = itertools.product(range(len(self.states)), repeat=len(outputs))
        weights = {path: self.weight(path, outputs) for path in every}
        total = sum(weights.values())
        return [(path, weight / total) for path, weight in weights.items() if weight]

    def generate(self, rng, count):
        """Pairs of a state and an output."""
        weights = self.initial
        for _ in range(count):
            (state,) = rng.choices(range(len(weights)), weights)
            yield state, rng.choices(range(len(self.emissions[0])), self.emissions[state])[0]
            weights = self.transitions[state]


def random_model(rng, states, outputs):
    def distribution(length):
        weights = [rng.random() ** 2 + 0.01 for _ in range(length)]
        return [weight / sum(weights) for weight in weights]

    return Model(
        list("ABC"[:states]),
        distribution(states),
        [distribution(states) for _ in range(states)],
        [distribution(outputs) for _ in range(states)],
    )


def chances(model, outputs, flag_points):
    """By rule, the probability of each set of flag points. `flag_points` takes a path."""
    found = defaultdict(lambda: defaultdict(float))
    for path, weight in model.paths(outputs):
        for rule, points in flag_points(path).items():
            found[rule][frozenset(points)] += weight
    return found
