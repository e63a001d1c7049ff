def test_one_build_runs_on_every_runtime(program, run, runtime):
    assert run(program("Hello.cs"), runtime=runtime).stdout == f"hello from {runtime}\n"


def test_an_apphost_runs_on_the_newest_runtime(program, run):
    assert run([program("Hello.cs").apphost, 3], status=3).stdout == "hello from 10\n"
