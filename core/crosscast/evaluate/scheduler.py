"""Sends tasks to an executor, and puts each outcome in the cache the moment that it arrives."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from crosscast.evaluate.budget import OUT_OF_TIME, Allowance
from crosscast.evaluate.cache import Cache
from crosscast.evaluate.division import seed_stacks
from crosscast.evaluate.job import Job
from crosscast.evaluate.tasks import FIT_SHARE, Fit, ModelTask, Refit, Returned, run_task
from crosscast.evaluate.work import Stage, Work
from crosscast.execute.executor import Call, Event, Executor, Failed, Finished, Message, attempt
from crosscast.features.screening import ScreenedData
from crosscast.models.fitted import Span
from crosscast.train.runtime import Checkpoint


class Order(NamedTuple):
    """A task that is wanted: for one part of a model, or for whole models that differ only in their seeds."""

    works: Sequence[Work]
    stage: Stage
    span: Span

    @property
    def key(self) -> str:
        return self.works[0].key(self.stage, self.span) + f"+{len(self.works)}" * (len(self.works) > 1)


class Scheduler:
    def __init__(
        self,
        data: ScreenedData,
        executor: Executor | None,
        cache: Cache,
        on_progress: Callable[[Work, list[float] | None], None],
    ) -> None:
        self.data, self.executor, self.cache, self.on_progress = data, executor, cache, on_progress
        self._running: dict[str, Order] = {}
        self._families: dict[str, list[Work]] = {}
        """The models that wait for each answer from `seed_stacks`."""
        self._here: deque[Order] = deque()
        self._budgeted: deque[Order] = deque()
        """These wait for a free worker, so that each is told how much time is really left."""

    def start(self, works: Sequence[Work]) -> None:
        """Asks for every first stage."""
        families = defaultdict(list)
        for work in works:
            job = work.job
            if (
                self.executor
                and work.listed
                and job.recipe.training
                and not (job.recipe.per_series or job.recipe.joint)
            ):
                families[job.recipe.label, job.backend, job.device, job.fold_number].append(work)
        for family in families.values():
            if len(family) > 1 and any([self._open(each, Stage.FIT) for each in family]):  # noqa: C419
                assert self.executor
                job, question = family[0].job, f"stacks of {family[0].number}"
                self._families[question] = family
                argument = job, len(family), self.executor.slots
                self.executor.submit(job.call(question, seed_stacks, self.data, argument))
        # Those for a GPU first, or a plain model would take the worker that has imported their framework.
        for work in sorted(works, key=lambda each: not each.job.gpus):
            self.require(work, Stage.FIT)

    def require(self, work: Work, stage: Stage) -> bool:
        """Whether that stage is over, in success or failure. If it has not been asked for, it is now."""
        stage = work.task_stage(stage)
        if stage not in work.waiting:
            for span in self._open(work, stage):
                self._order(Order([work], stage, span))
        return not work.waiting[stage]

    def run(self) -> Iterator[None]:
        """Pauses whenever a task has ended, so that more can be asked for."""
        events: Iterator[Event] = iter(())
        while True:
            if self._release():
                yield
            elif self._here:  # the driver would otherwise sit idle while the workers train
                self._run_here(self._here.popleft())
                yield
            elif self.executor and (self._running or self._families):
                event = next(events, None) or next(events := self.executor.events())
                self._handle(event)
                if not isinstance(event, Message):
                    # Before the driver spends time on the result, unless that may be a heat's verdict.
                    if not any(each.works[0].held for each in self._budgeted):
                        self._release()
                    yield
            else:
                return

    def _open(self, work: Work, stage: Stage) -> list[Span]:
        """The parts that an earlier run did not finish."""
        left = [span for span in work.spans if not self.cache.has(work.key(stage, span))]
        work.waiting[stage] = set(left)
        for span in set(work.spans) - set(left):
            self._advance(work, stage, span, 1.0)
        return left

    def _order(self, order: Order) -> None:
        work = order.works[0]
        if work.budget and order.stage == Stage.FIT and not work.job.recipe.baseline:
            self._budgeted.append(order)
        elif self.executor and not work.job.recipe.baseline:
            self.executor.submit(self._prepare(order))
        else:
            self._here.append(order)

    def _release(self) -> bool:
        """Starts the budgeted tasks for which there is room, until one ends; and says whether one did."""
        while order := next(filter(self._has_room, self._budgeted), None):
            self._budgeted.remove(order)
            (work,), recipe = order.works, order.works[0].job.recipe
            assert work.budget
            rounds = math.ceil(len(work.waiting[order.stage]) / self._workers(work.job))
            allowance = work.budget.allowance(rounds, recipe.per_series and not recipe.training)
            if work.failure or not allowance:
                self._fail(order, work.failure or Failed(order.key, OUT_OF_TIME))
            elif self.executor:
                self.executor.submit(self._prepare(order, allowance))
                continue
            else:
                self._run_here(order, allowance)
            return True
        return False

    def _workers(self, job: Job) -> int:
        """How many of its tasks can run at once."""
        slots = self.executor.slots if self.executor else 1
        return min(job.gpus or slots, slots)

    def _has_room(self, order: Order) -> bool:
        if order.works[0].held and order.span not in order.works[0].heat:
            return False
        job, running = order.works[0].job, [each.works[0].job for each in self._running.values()]
        rivals = sum(bool(each.gpus) and each.device == job.device for each in running)
        return len(running) < (self.executor.slots if self.executor else 1) and rivals < self._workers(job)

    def _run_here(self, order: Order, allowance: Allowance | None = None) -> None:
        send = partial(Message, order.key)
        self._handle(attempt(self._prepare(order, allowance), lambda content: self._handle(send(content))))

    def _prepare(self, order: Order, allowance: Allowance | None = None) -> Call:
        work, self._running[order.key] = order.works[0], order
        shared = (
            work.job,
            tuple(each.job.seed for each in order.works),
            order.span,
            self.cache.checkpoint(order.key),
        )
        task: ModelTask = Fit(*shared, then_refit=work.listed, allowance=allowance)
        if order.stage == Stage.REFIT:
            task = Refit(*shared, state=self.cache.get(work.state_key(Stage.FIT, order.span)))
        return work.job.call(order.key, run_task, self.data, task)

    def _handle(self, event: Event) -> None:
        if event.key in self._families:
            family = self._families.pop(event.key)
            stacks = event.result if isinstance(event, Finished) else pairwise(range(len(family) + 1))
            for start, stop in stacks:
                left = [each for each in family[start:stop] if each.waiting[Stage.FIT]]
                for works in [left] if len(left) == stop - start else [[each] for each in left]:
                    self._order(Order(works, Stage.FIT, works[0].spans[0]))
        elif isinstance(event, Finished):
            self._finish(self._running.pop(event.key), event.result)
        elif isinstance(event, Failed):
            self._fail(self._running.pop(event.key), event)
        elif isinstance(event.content, Checkpoint):
            self.cache.keep(event.key, event.content.arrays)
        else:
            order = self._running[event.key]
            for work in order.works:
                self._advance(
                    work, order.stage, order.span, min(event.content.done, 0.99), event.content.validation
                )

    def _finish(self, order: Order, returned: Returned) -> None:
        works, stage, span = order
        for work, (outcome, state) in zip(works, returned, strict=True):
            if state:
                self.cache.put(work.state_key(stage, span), state)
            self.cache.put(work.key(stage, span), outcome)  # last, since it marks the task as done
            work.waiting[stage].remove(span)
            self._advance(work, stage, span, 1.0)
        self.cache.keep(order.key, None)

    def _fail(self, order: Order, failure: Failed) -> None:
        works, stage, span = order
        if len(works) > 1:  # so that only the seed at fault fails
            for work in works:
                self._order(Order([work], stage, span))
            return
        works[0].failures.setdefault(stage, failure)
        works[0].waiting[stage].remove(span)

    def _advance(
        self, work: Work, stage: Stage, span: Span, done: float, validation: list[float] | None = None
    ) -> None:
        if not work.listed:
            done = done * FIT_SHARE if stage == Stage.FIT else FIT_SHARE + done * (1 - FIT_SHARE)
        work.progress[span] = done
        self.on_progress(work, validation if span == work.spans[0] else None)
