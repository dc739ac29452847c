from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jeva import Choice, Score
from jeva.data.sampling import BatchPlan
from jeva.data.schedule import Schedule, Stage, apportion, lay_out_stages
from jeva.data.tasks import Task
from jeva.decisions import Gold, Record
from jeva.decisions.templates import Templates

STAGES = [
    Stage(name="first", sources={"a": 3, "b": 1}, steps=100, options=(4, 9), none_rate=0.3, mined_options=1),
    Stage(
        name="second", sources={"c": 1}, steps=100, replay=0.2, options=(20, 20), none_rate=0, mined_options=1
    ),
]


def task(name, options=60):
    """Row i's answers are options i and i + 1, and every option has a twin with the same text."""
    criteria = {f"{side}{index}": f"text {index}" for index in range(options) for side in ("o", "twin")}
    questions = {"q": Choice(instructions="Which?", criteria=criteria, allow_null=True)}
    gold = [{"q": Gold((f"o{index}", f"o{(index + 1) % options}"))} for index in range(options)]
    records = [Record(f"{index}", questions, gold[index % options]) for index in range(500)]
    return Task(name, records, {"q": ["Which?", "What?"]})


def make_plan(seed=0, group_size=1, tasks=None, stages=STAGES):
    tasks = tasks or {name: task(name) for name in "abc"}
    sizes = {name: len(one) for name, one in tasks.items()}
    schedule = Schedule(lay_out_stages(stages, [100, 100]), sizes, seed, 32, group_size)
    return BatchPlan(tasks, schedule, Templates(), seed)


def rows_of(plan, steps, mined=None):
    return [row for step in steps for row in plan.rows(step, mined or {})]


def plain(rows):
    return [(row.source, row.state, row.slots.tolist(), row.mass.tolist()) for row in rows]


@pytest.mark.parametrize("group_size", [1, 16])
def test_the_mixture_has_its_weights_and_replay_share(group_size):
    plan = make_plan(group_size=group_size)
    assert Counter(row.source for row in rows_of(plan, range(1, 101))) == {"a": 2400, "b": 800}
    assert Counter(row.source for row in rows_of(plan, range(101, 201))) == {"c": 2560, "a": 480, "b": 160}


def test_rows_have_their_stage_s_none_rate_option_counts_and_wordings():
    rows = rows_of(make_plan(), range(1, 201))
    early, late = [row for row in rows if row.source != "c"], [row for row in rows if row.source == "c"]
    assert np.mean([not row.mass.any() for row in early]) == pytest.approx(0.3, abs=0.025)
    assert {len(row.slots) for row in early} == set(range(4, 10))
    assert all(len(row.slots) == 20 and row.mass.sum() == 1 for row in late)
    assert {row.state.after for row in rows} == {"\nWhich?", "\nWhat?"}


def test_a_right_answer_or_its_twin_is_never_drawn_as_wrong_even_if_mined():
    mined = {"a": {index: np.arange(60) for index in range(500)}}
    for row in rows_of(make_plan(), range(1, 60), mined):
        index = int(row.state.body)
        right = {f"text {index % 60}", f"text {(index + 1) % 60}"}
        assert len(set(row.slots)) == len(row.slots)
        for slot, mass in zip(row.slots, row.mass, strict=True):
            assert (row.option_set.texts[slot].body in right) == (mass > 0)


def test_a_question_s_draws_share_its_state_and_its_weight_in_replay_too():
    rows = make_plan(stages=[STAGES[0].model_copy(update={"draws": 4}), STAGES[1]]).rows(150, {})
    assert sum(row.weight for row in rows) == 32
    assert {(row.source, row.weight) for row in rows} == {("a", 0.25), ("b", 0.25), ("c", 1)}
    replayed = [row for row in rows if row.source != "c"]
    assert set(Counter((row.source, row.state) for row in replayed).values()) == {4}
    assert len({(row.state, *row.slots) for row in replayed}) == len(replayed)


@pytest.mark.parametrize(("none_rate", "most_rows"), [(0, 1), (0.3, 2)])
def test_equal_draws_are_one_row_with_their_weights(none_rate, most_rows):
    whole = Stage(name="whole", sources={"a": 1}, options=(60, 60), none_rate=none_rate, draws=50)
    rows = make_plan(stages=[whole, STAGES[1]]).rows(1, {})
    assert len(rows) == 32 * most_rows
    assert sum(row.weight for row in rows if row.mass.any()) == pytest.approx(32 * (1 - none_rate), abs=1.5)


def test_mined_options_are_used():
    mined = {"c": {index: np.array([7]) for index in range(500)}}
    rows = [row for row in rows_of(make_plan(), [150], mined) if row.source == "c"]
    assert sum(7 in row.slots for row in rows) == len(rows) > 0


@given(st.integers(1, 200), st.integers(0, 3))
def test_a_step_s_batch_needs_no_earlier_step(step, seed):
    replayed = make_plan(seed)
    rows_of(replayed, range(max(1, step - 3), step))
    assert plain(make_plan(seed).rows(step, {})) == plain(replayed.rows(step, {}))
    assert plain(make_plan(seed + 1).rows(step, {})) != plain(replayed.rows(step, {}))


def test_an_epoch_reads_each_example_once_and_continues_across_stages():
    read = make_plan().schedule.examples(1, 200)["a"]
    epochs = [read[start : start + 500] for start in range(0, 2500, 500)]
    assert all(sorted(epoch) == list(range(500)) for epoch in epochs)
    assert epochs[0] != epochs[1]


@given(st.lists(st.floats(0.001, 100), min_size=1, max_size=12), st.integers(0, 10**9))
def test_shares_add_up_and_never_shrink(weights, total):
    now, later = apportion(total, weights), apportion(total + 1, weights)
    assert sum(now) == total
    assert all(after >= before for before, after in zip(now, later, strict=True))


def test_rows_share_one_large_option_set_and_a_step_touches_little_of_it():
    rows = rows_of(make_plan(tasks={"a": task("a"), "b": task("b"), "c": task("c", 5000)}), [150])
    rows = [row for row in rows if row.source == "c"]
    assert len({id(row.option_set) for row in rows}) == 1
    assert len({slot for row in rows for slot in row.slots}) <= 2 * len(rows) + 20


def test_a_scale_keeps_every_level():
    question = Score(criteria=[f"level {index:02}" for index in range(12)])
    scale = Task("a", [Record("text", {"q": question}, {"q": Gold(score=2.5)})])
    row = make_plan(tasks={"a": scale, "b": task("b"), "c": task("c")}).rows(1, {})[0]
    assert row.mass.tolist() == [0, 0, 0.5, 0.5] + [0] * 8


def test_rates_warm_up_and_decay_within_a_stage():
    stage = Stage(name="s", sources={"a": 1}, warmup=0.2, rate_scale=2)
    assert [stage.lr_factor(position, 10) for position in (0, 1, 2, 6, 9)] == [1, 2, 2, 1, 0.25]
