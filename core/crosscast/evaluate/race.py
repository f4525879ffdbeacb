"""Stops an optional member that goes series by series, if it is far behind on the first few."""

import numpy as np

from crosscast.evaluate.division import choose_heat
from crosscast.evaluate.judging import Judge
from crosscast.evaluate.nodes import Node, Single
from crosscast.evaluate.scheduler import Scheduler
from crosscast.evaluate.work import Stage

HOPELESS = 1.15
"""A member whose error in its heat is this many times the best one's goes no further."""


class Race:
    """A member's rivals are those listed before it that have no heat of their own."""

    def __init__(self, judge: Judge, members: list[Node]) -> None:
        self.judge, self.members = judge, members
        self.beaten: list[Node] = []
        self._heats = {each: heat for each in members if len(heat := choose_heat(each.job, judge.data.raw))}
        self._racing = [each for each in self._heats if isinstance(each, Single)]

    def run(self, scheduler: Scheduler) -> bool:
        """Whether each member that has a heat is through it, or out."""
        for member in list(self._racing):
            earlier = self.members[: self.members.index(member)]
            rivals = [each for each in earlier if each not in self._heats and not each.recipe.pretrained]
            if member.work.in_heat or not all(each.reach(Stage.FIT, scheduler) for each in rivals):
                continue
            self._racing.remove(member)
            rivals = [each for each in rivals if not each.failure(Stage.FIT)]
            if rivals and not member.failure(Stage.FIT) and self._hopeless(member, rivals):
                self.beaten.append(member)
            else:
                member.work.held = False
        return not self._racing

    def _hopeless(self, member: Single, rivals: list[Node]) -> bool:
        judge, origins = self.judge, self.judge.job.origins.selection
        origins = origins[np.isin(judge.data.raw.series_of(origins), self._heats[member])]
        if not (len(origins) and (heat := member.heat())):
            return False
        forecasts = [*judge.forecasts(rivals, origins), heat.at(origins)]
        errors = judge.loss(forecasts).errors(forecasts)
        return bool(errors[-1] > HOPELESS * errors.min())
