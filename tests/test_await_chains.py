"""A resumed async method stands under its callers, as if nothing had suspended."""

import functools

import pytest

import mixedtrace
from devtools.other_runtimes import OTHER_RUNTIMES
from devtools.programs import fsharp_program
from mixedtrace.query.lines import stack_lines
from tests import harness, puppets
from tests.trace_builder import TraceBuilder

PLAIN = [
    "Tasks",
    "ValueTasks",
    "Configured",
    "All",
    "Any",
    "Shared",
    "Iterators",
    "Channels",
    "Pooled",
    "Handlers",
    "Moved",
    "Contexts",
]
CHAINS = {f"{way}.Leaf": ("Awaits.EveryWay", f"{way}.Outer", f"{way}.Middle") for way in PLAIN} | {
    "Generic.Leaf<System.Int32>": ("Awaits.EveryWay", "Generic.Outer", "Generic.Middle<T>"),
    "Yields.Leaf": ("Yields.Outer", "Yields.Middle"),
    "Runs.Leaf": ("Runs.Outer", "Runs.Middle"),
}
OTHER_CHAIN = ("Awaits.EveryWay", "Pooled.OtherCaller", "Pooled.Leaf")
NET11 = OTHER_RUNTIMES["net11"]
RUNTIME_ASYNC = ("-features:runtime-async=on",)
COMMENTS = {"Tasks.Outer": {"first await", "second await"}, "Tasks.Middle": {"middle await"}}
MODES = ("exact", "sampled", "attached")


@pytest.fixture(scope="module")
def recording(program, tmp_path_factory):
    @functools.cache
    def recording(mode, runtime=None, *arguments, csflags=(), **env):
        target = {"oldest_runtime": runtime} if csflags == RUNTIME_ASYNC else {}
        app, path = (
            program("Awaits.cs", csflags=csflags, **target),
            tmp_path_factory.mktemp(mode) / "trace.mxt",
        )
        if mode == "attached":
            puppets.attach_between_pauses(app.command(*arguments, "pause", runtime=runtime), path, "--native")
        else:
            options = ["--native", *(["--sample"] if mode == "sampled" else [])]
            harness.record(path, app, *arguments, options=options, runtime=runtime, env=env)
        return path

    return recording


def work(path, heap="managed", physical=False):
    """The bytes of `Work.Allocate`, by the stack that called it. What a GC allocates there is left out."""
    view = mixedtrace.load(path, physical=physical).select(heap=heap, metric="allocated")
    tree, found, of_runtime = view.tree(), {}, {}
    for row in range(1, len(tree)):
        if tree[row].name == "Work.Allocate":
            found[tuple(tree[step].name for step in tree.path(row)[:-1])] = int(tree.total[row])
        elif tree[row].name == "<runtime>":
            *callers, parent, _ = ("", *(tree[step].name for step in tree.path(row)))
            if parent == "Work.Allocate":
                of_runtime[tuple(callers[1:])] = int(tree.total[row])
    return {stack: own for stack, size in found.items() if (own := size - of_runtime.get(stack, 0))}


def chains_not_whole(path, heap, start):
    """For each leaf with under 99% of its bytes in whole chains, the other stacks."""
    stacks, failures = work(path, heap), {}
    for leaf, chain in CHAINS.items():
        whole = [(*start(leaf), *chain, leaf), start(leaf) + OTHER_CHAIN]
        own = {stack: size for stack, size in stacks.items() if stack[-1] == leaf}
        if sum(size for stack, size in own.items() if stack in whole) <= 0.99 * sum(own.values()):
            failures[leaf] = own
    return failures


def awaiters_comments(path):
    """For the methods of COMMENTS, what the source says at the lines that they have in the chain."""
    source = (harness.PROGRAMS / "Awaits.cs").read_text().splitlines()
    tree = mixedtrace.load(path).select(heap="managed", metric="allocated", focus="Payload").tree()
    [row] = [row for row in tree.own.nonzero()[0] if "Tasks.Leaf" in [tree[r].name for r in tree.path(row)]]
    return {
        tree[step].name: {source[line.number - 1].partition("// ")[2] for line in lines}
        for step, lines in zip(tree.path(row), stack_lines(tree, row), strict=True)
        if tree[step].name in COMMENTS
    }


def true_start(leaf):
    return ("Awaits.Main", "Racing.Run") if leaf.startswith(("Yields", "Runs")) else ("Awaits.Main",)


def unknown_start(_):
    """Without seeing every object, the callers of the outermost async method are not known."""
    return ("<resumed>",)


@pytest.mark.everywhere(mode=["exact", "sampled"])
@pytest.mark.parametrize("mode", MODES)
def test_every_way_to_await_gives_the_whole_chain_on_both_heaps(recording, mode, runtime):
    start = true_start if mode == "exact" else unknown_start
    for heap in ("managed", "native"):
        assert chains_not_whole(recording(mode, runtime), heap, start) == {}
    assert puppets.losses(recording(mode, runtime)) == {}


@pytest.mark.parametrize(
    ("mode", "settings"),
    [
        ("exact", {"csflags": ("-optimize-",)}),  # State machines are classes.
        ("sampled", {"csflags": ("-optimize-",)}),
        ("exact", {"DOTNET_TieredCompilation": "0", "DOTNET_gcServer": "1"}),
        ("sampled", {"DOTNET_TieredCompilation": "0"}),
    ],
    ids=str,
)
def test_chains_do_not_depend_on_how_the_code_was_compiled(recording, mode, settings):
    for heap in ("managed", "native"):
        stacks = work(recording(mode, **settings), heap)
        assert stacks.keys() == work(recording(mode, 10), heap).keys()


def test_malloc_finds_chains_in_a_program_that_has_allocated_almost_no_objects(recording, runtime):
    assert chains_not_whole(recording("attached", runtime, "native"), "native", unknown_start) == {}


@pytest.mark.nuget
@pytest.mark.parametrize("mode", MODES)
def test_runtime_async_methods_have_whole_chains(recording, mode):
    path = recording(mode, NET11, csflags=RUNTIME_ASYNC)
    for heap in ("managed", "native"):
        assert chains_not_whole(path, heap, true_start if mode == "exact" else unknown_start) == {}
    assert awaiters_comments(path) == COMMENTS


@pytest.mark.nuget
def test_a_continuation_is_named_after_its_method(recording):
    objects = harness.folded(recording("exact", NET11, csflags=RUNTIME_ASYNC), metric="allocations")
    # Each of ten rounds calls it twice.
    assert objects.total("Tasks.Outer", "Tasks.Middle", "[Tasks.Middle.<continuation>]") == 20


def test_a_pooled_box_stands_under_each_of_its_callers_in_turn(recording):
    stacks = work(recording("exact", 10))
    through_middle = ("Awaits.Main", *CHAINS["Pooled.Leaf"], "Pooled.Leaf")
    assert stacks[("Awaits.Main", *OTHER_CHAIN)] == stacks[through_middle]


def test_a_method_that_resumes_before_its_caller_has_suspended_has_its_chain(recording, runtime):
    assert chains_not_whole(recording("exact", runtime, "race"), "managed", true_start) == {}


@pytest.mark.parametrize("mode", MODES)
def test_a_method_that_nothing_awaits_is_never_under_what_completed_it(recording, mode):
    start = ("Awaits.Main", "Awaits.EveryWay", "Forgotten.Start") if mode == "exact" else ("<resumed>",)
    stacks = [stack for stack in work(recording(mode, 10)) if stack[-1] == "Forgotten.Leaf"]
    assert stacks == [(*start, "Forgotten.Leaf")]


@pytest.mark.everywhere
@pytest.mark.parametrize("mode", ["exact", "sampled"])
def test_each_awaiter_has_its_line(recording, mode, runtime):
    assert awaiters_comments(recording(mode, runtime)) == COMMENTS


@pytest.mark.parametrize("mode", ["exact", "sampled"])
def test_physical_stacks_are_the_threads_own(recording, mode):
    path = recording(mode, 10)
    stacks = harness.folded(path, "--physical", heap="managed", metric="allocated")
    assert stacks.total("Tasks.Leaf", "Work.Allocate") > 0
    assert stacks.total("Awaits.Main", "Pump.Complete", "Tasks.Leaf", "Work.Allocate") == sum(
        size for stack, size in work(path).items() if stack[-1] == "Tasks.Leaf"
    )
    assert stacks.total("<resumed>") == 0
    assert sum(work(path, physical=True).values()) == sum(work(path).values())


@pytest.mark.parametrize("mode", ["exact", "sampled"])
def test_an_endless_async_loop_does_not_grow_the_tree(recording, mode):
    profile = mixedtrace.load(recording(mode, None, "5000"))
    view = profile.select(heap="managed", metric="allocated", focus="Payload")
    tree = view.tree()
    assert view.total == pytest.approx(5000 * (32 + 1624), rel=0.5)
    assert tree.depth.max() < 50
    assert len(tree) < 200


@pytest.mark.parametrize("options", [[], ["--sample"]], ids=str)
def test_a_chain_from_an_async_main_starts_there(program, trace, options):
    stacks = trace(program("AsyncMain.cs"), options=options).folded(metric="allocated", focus="UInt16")
    assert stacks.keys() == {("Program.Main", "Repo.Load", "Repo.Fetch", "[System.UInt16[]]")}


@pytest.mark.parametrize("physical", [False, True])
def test_a_merged_trace_keeps_the_stacks_that_were_asked_for(recording, cli, tmp_path, physical):
    path, merged = recording("exact", 10), tmp_path / "merged.mxt"
    cli("merge", path, "-o", merged, *(["--physical"] if physical else []))
    assert work(merged, physical=physical) == work(path, physical=physical)


def test_a_resumer_that_does_not_precede_its_node_is_corruption(cli, tmp_path):
    builder = TraceBuilder(columns={"resumptions": "node resumer"})
    builder.add("allocated", builder.counter(("A.F", "A.G"), type="T"), 1, 24)
    builder.row("resumptions", node=1, resumer=2)
    builder.moment(1, "exit")
    assert "does not precede it" in cli("tree", builder.save(tmp_path), status=None).stderr


@pytest.mark.parametrize(("options", "start"), [([], "Awaiting.main"), (["--sample"], "<resumed>")], ids=str)
def test_fsharp_tasks_have_chains(trace, options, start):
    traced = trace(fsharp_program(harness.PROGRAMS / "Awaiting.fs"), options=options)
    stacks = traced.folded(metric="allocated", focus="[System.UInt16[]]").through("Awaiting.leaf")
    assert {stack[:4] for stack in stacks} == {(start, "Awaiting.outer", "Awaiting.middle", "Awaiting.leaf")}
