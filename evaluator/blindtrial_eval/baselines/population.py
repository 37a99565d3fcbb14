"""NEAT's generations: species, shared fitness and breeding.

A population knows nothing of episodes. Whoever owns it scores `genomes` on any schedule, and
passes their fitness to `breed`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from blindtrial_eval.baselines.genomes import (
    Genome,
    History,
    add_link,
    add_node,
    cross,
    distance,
    first_genome,
    mutate_weights,
)

# What tables 2 and 3 of Whiteson, Taylor and Stone (2009) agree on.
_FIRST_THRESHOLD, _THRESHOLD_STEP = 3.0, 0.3
_SURVIVING = 0.2
_MUTATE_ONLY, _MATE_ONLY, _AVERAGE, _MUTATE_WEIGHTS = 0.25, 0.2, 0.4, 0.9
# From NEAT 1.2.1: a species with more offspring than this keeps its champion; and every so many
# generations, the worst of the old species is all but wiped out.
_KEEPS_CHAMPION = 5
_CULL_EVERY, _OLD_AGE, _CULL = 30, 20, 0.01


@dataclass(frozen=True, kw_only=True)
class Breeding:
    """What those tables differ in."""

    size: int
    mutation_power: float
    add_node: float
    add_link: float
    weight_coefficient: float
    species_target: int
    interspecies: float


@dataclass
class Species:
    representative: Genome
    born: int
    members: list[int] = field(default_factory=list)  # places in `Population.genomes`


class Population:
    def __init__(self, history: History, breeding: Breeding, random: Generator) -> None:
        self.history, self._breeding, self._random = history, breeding, random
        self.genomes = [first_genome(history, random) for _ in range(breeding.size)]
        self.generation = 0
        self.threshold = _FIRST_THRESHOLD
        self.species: list[Species] = []
        self._speciate()

    def breed(self, fitness: Sequence[float]) -> None:
        """Replace `genomes` by their offspring. More is fitter, and only differences matter."""
        # Offspring are shared out in proportion to fitness, which returns below 0 would upset.
        self._fitness = np.array(fitness) - min(fitness)
        self.generation += 1
        for species in self.species:
            species.members.sort(key=lambda member: -self._fitness[member])
            species.representative = self.genomes[species.members[0]]
        self.species.sort(key=lambda species: -self._fitness[species.members[0]])

        children = []
        for species, count in zip(self.species, self._offspring_counts(), strict=True):
            kept = [species.representative] if count > _KEEPS_CHAMPION else []
            parents = species.members[: int(_SURVIVING * len(species.members)) + 1]
            children += kept + [self._child(parents) for _ in range(count - len(kept))]
        self.genomes = children

        surplus = int(np.sign(len(self.species) - self._breeding.species_target))
        self.threshold = max(self.threshold + surplus * _THRESHOLD_STEP, _THRESHOLD_STEP)
        self._speciate()

    def _offspring_counts(self) -> list[int]:
        shares = np.array([self._fitness[species.members].mean() for species in self.species])
        if not shares.any():  # all did equally well
            shares = np.array([len(species.members) for species in self.species], float)
        old = [i for i, s in enumerate(self.species) if self.generation - s.born >= _OLD_AGE]
        if old and self.generation % _CULL_EVERY == 0:
            shares[old[-1]] *= _CULL
        marks = np.rint(np.cumsum(shares) / shares.sum() * self._breeding.size)
        return [int(count) for count in np.diff(marks, prepend=0)]

    def _child(self, parents: list[int]) -> Genome:
        random, genomes = self._random, self.genomes
        mother = parents[random.integers(len(parents))]
        if len(parents) == 1 or random.random() < _MUTATE_ONLY:
            return self._mutate(genomes[mother])
        father = parents[random.integers(len(parents))]
        if random.random() < self._breeding.interspecies:
            others = [s.members[0] for s in self.species if s.members[0] != parents[0]]
            if others:  # the best species come first, and are likeliest
                father = others[random.integers(len(others), size=2).min()]
        pair = sorted((mother, father), key=lambda i: (-self._fitness[i], len(genomes[i].numbers)))
        fitter, other = genomes[pair[0]], genomes[pair[1]]
        child = cross(fitter, other, random, average=random.random() < _AVERAGE)
        if random.random() < _MATE_ONLY and distance(fitter, other, 1.0) > 0.0:
            return child
        return self._mutate(child)

    def _mutate(self, genome: Genome) -> Genome:
        random, breeding = self._random, self._breeding
        if random.random() < breeding.add_node:
            return add_node(genome, self.history, random)
        if random.random() < breeding.add_link:
            return add_link(genome, self.history, random)
        if random.random() < _MUTATE_WEIGHTS:
            return mutate_weights(genome, breeding.mutation_power, random)
        return genome

    def _speciate(self) -> None:
        coefficient = self._breeding.weight_coefficient
        for species in self.species:
            species.members = []
        for member, genome in enumerate(self.genomes):
            for species in self.species:
                if distance(genome, species.representative, coefficient) < self.threshold:
                    species.members.append(member)
                    break
            else:
                self.species.append(Species(genome, self.generation, [member]))
        self.species = [species for species in self.species if species.members]
