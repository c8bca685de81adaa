import collections
import copy
import pickle
import weakref

import numpy as np
import pytest

import retape as rt
from retape.optim import lr_scheduler


def parameter():
    return rt.tensor([1.0, -2.0], requires_grad=True)


def descend(optimizer, steps=1):
    for _ in range(steps):
        optimizer.zero_grad()
        sum((p**4).sum() for g in optimizer.param_groups for p in g["params"]).backward()
        optimizer.step()
    return optimizer.param_groups[0]["params"][0].tolist()


class Signum(rt.optim.Optimizer):
    def __init__(self, params, lr=0.25):
        super().__init__(params, {"lr": lr})

    @rt.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for p in group["params"]:
                self.state[p]["count"] = self.state[p].get("count", 0) + 1
                p.sub_(p.grad.sign(), alpha=group["lr"] * self.state[p]["count"])


class Halving(lr_scheduler.LRScheduler):
    def get_lr(self):
        return [base / 2**self.last_epoch for base in self.base_lrs]


def test_a_users_optimizer_and_schedule_work_with_the_built_in_ones():
    signum = Signum([parameter()])
    schedule = lr_scheduler.SequentialLR(
        signum, [lr_scheduler.LinearLR(signum, 0.5), Halving(signum)], [1]
    )
    assert descend(signum) == [0.875, -1.875]
    schedule.step()
    schedule.step()
    loaded = Signum([parameter()], lr=9)
    loaded.load_state_dict(signum.state_dict())
    assert descend(loaded) == [0.75, -1.75]


def test_a_users_schedule_gets_its_attributes_back_with_their_types():
    saved, loaded = (Halving(Signum([parameter()])) for _ in range(2))
    saved.milestones = collections.Counter([3])
    saved.step()
    loaded.load_state_dict(saved.state_dict())
    assert (loaded.last_epoch, loaded.milestones[3], loaded.milestones[4]) == (1, 1, 0)


def test_groups_and_state_are_open_to_change():
    p = parameter()
    sgd = rt.optim.SGD([p], lr=1, momentum=0.5)
    p.grad = rt.ones(2)
    sgd.step()
    buffer = sgd.state[p]["momentum_buffer"]
    buffer.fill_(4)
    sgd.param_groups[0]["lr"] = 2
    sgd.state[p]["note"] = [1, "mine"]
    sgd.step()
    assert p.tolist() == [-6, -9]
    assert sgd.state[p] == {"momentum_buffer": buffer, "note": [1, "mine"]}

    longer = rt.zeros(3, requires_grad=True)
    longer.grad = rt.ones(3)
    sgd.param_groups[0]["params"][0] = longer
    sgd.state[longer] = sgd.state.pop(p)
    with pytest.raises(rt.errors.ShapeError, match="momentum_buffer"):
        sgd.step()
    sgd.state[longer]["momentum_buffer"] = rt.tensor([0.0, 2.0, 4.0])
    sgd.step()
    assert longer.tolist() == [-2, -4, -6]


def leading(optimizer):
    return optimizer.param_groups[0]["params"][0]


def scale_state(optimizer):
    state = optimizer.state[leading(optimizer)]
    state.update({name: value * 2 for name, value in state.items()})


def load_another(optimizer):
    other = copy.deepcopy(optimizer)
    other.param_groups[0]["lr"] = 0.02
    descend(other, 3)
    optimizer.load_state_dict(other.state_dict())


def move_to_second_group(optimizer):
    optimizer.param_groups[1]["params"].append(optimizer.param_groups[0]["params"].pop())


EDITS = {
    "rate": lambda o: o.param_groups[0].update(lr=0.05),
    "rate in a tensor": lambda o: o.param_groups[1]["lr"].mul_(2),
    "flag": lambda o: o.param_groups[0].update(maximize=True),
    "decay": lambda o: o.param_groups[1].update(weight_decay=0.5),
    "groups replaced": lambda o: setattr(o, "param_groups", [o.param_groups[0] | {"lr": 0.03}]),
    "group added": lambda o: o.add_param_group({"params": [parameter()]}),
    "group emptied": lambda o: o.param_groups[0]["params"].clear(),
    "parameter added": lambda o: o.param_groups[0]["params"].append(parameter()),
    "parameter replaced": lambda o: o.param_groups[0]["params"].__setitem__(0, parameter()),
    "parameter moved": move_to_second_group,
    "data swapped": lambda o: setattr(leading(o), "data", rt.tensor([0.5, 0.25], dtype=rt.float64)),
    "state cleared": lambda o: o.state.clear(),
    "state replaced": lambda o: setattr(o, "state", collections.defaultdict(dict)),
    "state of one deleted": lambda o: o.state.pop(leading(o)),
    "entries replaced": scale_state,
    "loaded": load_another,
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize(
    "make",
    [
        lambda groups: rt.optim.SGD(groups, lr=0.01, momentum=0.5),
        lambda groups: rt.optim.Adam(groups, lr=0.01),
        lambda groups: rt.optim.RMSprop(groups, momentum=0.5),
        lambda groups: rt.optim.Adagrad(groups, lr_decay=0.5),
    ],
    ids=["SGD", "Adam", "RMSprop", "Adagrad"],
)
def test_an_edit_between_steps_acts_as_on_an_optimizer_that_has_never_stepped(make, edit):
    def values_after_two_steps(optimizer):
        for _ in range(2):
            parameters = [p for group in optimizer.param_groups for p in group["params"]]
            for p in parameters:
                p.grad = p.detach() ** 3
            optimizer.step()
        return [p.tolist() for p in parameters]

    groups = [{"params": [parameter(), parameter()]}, {"params": [parameter()]}]
    groups[1]["lr"] = rt.tensor(0.02)
    edited = make(groups)
    values_after_two_steps(edited)
    untouched = copy.deepcopy(edited)
    EDITS[edit](edited)
    fresh = make([parameter()])
    fresh.param_groups, fresh.state = copy.deepcopy((edited.param_groups, edited.state))
    expected = values_after_two_steps(fresh)
    assert values_after_two_steps(edited) == expected != values_after_two_steps(untouched)


def test_lbfgs_follows_a_change_of_line_search():
    def step(lbfgs):
        def closure():
            lbfgs.zero_grad()
            loss = (leading(lbfgs) ** 4).sum()
            loss.backward()
            return loss

        lbfgs.step(closure)
        return leading(lbfgs).tolist()

    edited = rt.optim.LBFGS([parameter()], lr=0.01, max_iter=1, max_eval=9)
    step(edited)
    untouched = copy.deepcopy(edited)
    edited.param_groups[0]["line_search_fn"] = "strong_wolfe"
    assert step(copy.deepcopy(edited)) == step(edited) != step(untouched)


def test_a_bad_edit_is_refused_until_it_is_undone():
    adam, untouched = (rt.optim.Adam([parameter()], lr=0.1) for _ in range(2))
    descend(adam)
    adam.param_groups[0]["betas"] = (0.5, 1)
    for _ in range(2):
        with pytest.raises(ValueError, match="betas.1"):
            adam.step()
    adam.param_groups[0]["betas"] = (0.9, 0.999)
    assert descend(adam) == descend(untouched, 2)


def test_state_that_is_deleted_between_steps_is_freed_at_once():
    sgd = rt.optim.SGD([parameter()], momentum=0.5)
    array = np.zeros(2, np.float32)
    sgd.state[leading(sgd)]["momentum_buffer"] = rt.from_numpy(array)
    descend(sgd)
    assert array.tolist() == [4, -32]
    memory = weakref.ref(array)
    del array
    sgd.state.clear()
    assert memory() is None


def test_a_scaler_keeps_each_optimizers_progress_through_an_iteration():
    scaler = rt.amp.GradScaler(init_scale=4)
    fine, overflowing = Signum([parameter()]), rt.optim.SGD([parameter()])
    leading(fine).grad, leading(overflowing).grad = rt.tensor([4.0, 8.0]), rt.tensor([1, np.inf])
    scaler.unscale_(fine)
    with pytest.raises(ValueError, match="unscaled already"):
        scaler.unscale_(fine)
    scaler.step(fine)
    scaler.step(overflowing)
    assert (leading(fine).grad.tolist(), leading(fine).tolist()) == ([1, 2], [0.75, -2.25])
    assert leading(overflowing).tolist() == [1, -2]
    for same in [copy.deepcopy(scaler), pickle.loads(pickle.dumps(scaler)), scaler]:
        with pytest.raises(ValueError, match="stepped already"):
            same.step(fine)
        same.update()
        assert same.get_scale() == 2


def test_a_scalers_step_calls_a_subclasss_unscale():
    class Clipping(rt.amp.GradScaler):
        def unscale_(self, optimizer):
            super().unscale_(optimizer)
            leading(optimizer).grad.clamp_(-1, 1)

    sgd = rt.optim.SGD([parameter()], lr=1)
    leading(sgd).grad = rt.tensor([2.0, 40.0])
    Clipping(init_scale=4).step(sgd)
    assert leading(sgd).tolist() == [0.5, -3]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda o: pickle.loads(pickle.dumps(o))])
def test_a_copy_goes_on_as_the_original_does(duplicate):
    adam = rt.optim.Adam([parameter()], lr=0.1)
    descend(adam, 2)
    assert descend(duplicate(adam), 2) == descend(adam, 2)


def test_a_state_dict_that_does_not_fit_changes_nothing():
    adam, untouched = (rt.optim.Adam([parameter()], lr=0.1) for _ in range(2))
    longer = rt.optim.Adam([rt.ones(3, requires_grad=True)], lr=5)
    descend(adam)
    descend(longer)
    with pytest.raises(rt.errors.ShapeError, match=r"has \(3,\)"):
        adam.load_state_dict(longer.state_dict())
    with pytest.raises(ValueError, match='lacks "betas"'):
        adam.load_state_dict(rt.optim.SGD([parameter()]).state_dict())
    assert descend(adam) == descend(untouched, 2)


def test_a_closures_exception_passes_through_lbfgs():
    p = parameter()
    lbfgs = rt.optim.LBFGS([p], lr=0.1)
    calls = iter(range(2))

    def closure():
        lbfgs.zero_grad()
        loss = (p**4).sum()
        loss.backward()
        return loss + next(calls)

    with pytest.raises(StopIteration):
        lbfgs.step(closure)
    assert p.tolist() == [1, -2]


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda p: rt.optim.SGD([]), ValueError, "no parameters"),
        (lambda p: rt.optim.SGD(p), TypeError, "not one tensor"),
        (lambda p: rt.optim.SGD([p * 2]), ValueError, "not a leaf"),
        (lambda p: rt.optim.SGD([{"params": p}, {"params": p}]), ValueError, "another group"),
        (lambda p: rt.optim.SGD([p], lr="fast"), TypeError, "lr cannot be str"),
        (lambda p: rt.optim.SGD([p], nesterov=True), ValueError, "nesterov"),
        (lambda p: rt.optim.AdamW([p], betas=(0.9, 1)), ValueError, "AdamW: betas.1"),
        (lambda p: rt.optim.Adam([p], differentiable=True), ValueError, "differentiable"),
        (lambda p: rt.optim.LBFGS([p], line_search_fn="weak"), ValueError, "strong_wolfe"),
        (lambda p: rt.optim.LBFGS([p]).step(), ValueError, "needs a closure"),
        (lambda p: lr_scheduler.StepLR(rt.optim.SGD([p]), 0), ValueError, "step_size"),
        (lambda p: lr_scheduler.OneCycleLR(Signum([p]), 1, 9), ValueError, "no momentum"),
        (lambda p: lr_scheduler.ReduceLROnPlateau(Signum([p]), "low"), ValueError, "mode"),
        (lambda p: rt.amp.GradScaler(growth_factor=1), ValueError, "growth_factor"),
        (lambda p: rt.amp.GradScaler().update(), ValueError, "after step"),
    ],
)
def test_bad_arguments(make, error, text):
    with pytest.raises(error, match=text):
        make(parameter())


def test_state_beside_the_parameters_and_in_callables_is_saved():
    class Halving:
        factor = 2.0

        def __call__(self, epoch):
            self.factor /= 2
            return self.factor

    def make():
        optimizer = rt.optim.Optimizer([parameter()], {"lr": 1.0})
        return optimizer, lr_scheduler.LambdaLR(optimizer, Halving())

    (first, schedule), (second, resumed) = make(), make()
    first.state["k"] = 5
    schedule.step()
    second.load_state_dict(first.state_dict())
    resumed.load_state_dict(schedule.state_dict())
    resumed.step()
    assert (second.state["k"], resumed.get_last_lr()) == (5, [0.25])


def test_a_schedules_length_may_be_a_whole_float():
    schedule = lr_scheduler.CosineAnnealingLR(rt.optim.SGD([parameter()], lr=1), 4 / 2)
    schedule.step()
    assert schedule.get_last_lr() == pytest.approx([0.5])
    with pytest.raises(ValueError, match="whole number"):
        lr_scheduler.CosineAnnealingLR(rt.optim.SGD([parameter()], lr=1), 2.5)


SCHEDULES = {
    "step": lambda o: lr_scheduler.StepLR(o, 2, 0.5),
    "linear": lr_scheduler.LinearLR,
    "cosine": lambda o: lr_scheduler.CosineAnnealingLR(o, 8),
    "lambda": lambda o: lr_scheduler.LambdaLR(o, lambda epoch: 1 / (1 + epoch)),
    "cycle": lambda o: lr_scheduler.OneCycleLR(o, 2, 9),
    "sequence": lambda o: lr_scheduler.SequentialLR(
        o,
        [lr_scheduler.LinearLR(o, 0.25, total_iters=3), lr_scheduler.CosineAnnealingLR(o, 3)],
        [3],
    ),
    "own": Halving,
    "plateau": lambda o: lr_scheduler.ReduceLROnPlateau(
        o, factor=0.5, patience=0, min_lr=[0.1] * len(o.param_groups)
    ),
}


def advance(schedule, steps):
    for _ in range(steps):
        schedule.step(*[1.0] * isinstance(schedule, lr_scheduler.ReduceLROnPlateau))


@pytest.mark.parametrize(
    ("name", "expected"),
    list(
        zip(
            SCHEDULES,
            [0.5, 4.285714286, 0.6417413951, 0.3333333333, 0.9252742053, 0.5, 2 / 32, 2 / 16],
            strict=True,
        )
    ),
)
def test_a_schedule_follows_a_group_that_is_added_later(name, expected):
    sgd = rt.optim.SGD([parameter()], lr=1)
    schedule = SCHEDULES[name](sgd)
    advance(schedule, 1)
    sgd.add_param_group({"params": [parameter()], "lr": 2})
    advance(schedule, 4)
    assert schedule.get_last_lr()[1] == pytest.approx(expected)


@pytest.mark.parametrize("name", SCHEDULES)
@pytest.mark.parametrize("order", ["optimizer first", "schedule first", "before making"])
@pytest.mark.parametrize("steps_with_both", [0, 2])
def test_a_schedule_gives_the_saved_rates_in_any_order_of_loading(name, order, steps_with_both):
    saved = rt.optim.SGD([parameter()], lr=1, momentum=0.5)
    schedule = SCHEDULES[name](saved)
    advance(schedule, 2)
    saved.add_param_group({"params": [parameter()], "lr": 3})
    advance(schedule, steps_with_both)

    sgd = rt.optim.SGD([{"params": parameter()}, {"params": parameter()}], lr=9)
    if order == "before making":
        sgd.load_state_dict(saved.state_dict())
    loaded = SCHEDULES[name](sgd)
    if order == "optimizer first":
        sgd.load_state_dict(saved.state_dict())
    loaded.load_state_dict(schedule.state_dict())
    assert loaded.get_last_lr() == schedule.get_last_lr()
    if order == "schedule first":
        sgd.load_state_dict(saved.state_dict())
    for _ in range(3):
        ours, theirs = ([(g["lr"], g["momentum"]) for g in o.param_groups] for o in (sgd, saved))
        assert ours == theirs
        advance(schedule, 1)
        advance(loaded, 1)


@pytest.mark.parametrize("steps_saved", [1, 2])
def test_resuming_at_a_last_epoch_lowers_the_rate_once(steps_saved):
    sgd = rt.optim.SGD([parameter()], lr=1)
    advance(lr_scheduler.StepLR(sgd, 2, 0.5), steps_saved)
    assert lr_scheduler.StepLR(sgd, 2, 0.5, last_epoch=1).get_last_lr() == [0.5]


def test_a_parameter_is_in_one_group_however_the_groups_were_changed():
    first, second = parameter(), parameter()
    sgd = rt.optim.SGD([first])
    sgd.param_groups.append(sgd.param_groups[0] | {"params": [second]})
    with pytest.raises(ValueError, match="another group"):
        sgd.add_param_group({"params": second})
    sgd.param_groups[0]["params"].clear()
    sgd.add_param_group({"params": first})
    with pytest.raises(ValueError, match="another group"):
        sgd.add_param_group({"params": first})
