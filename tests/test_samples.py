from devtools.paths import CHECKOUT
from tests.harness import MIXEDTRACE, folded

SAMPLES = CHECKOUT / "samples"


def test_the_demo_blames_the_two_leaking_methods(run, program, tmp_path):
    shop = program(SAMPLES / "shop/Shop.cs", SAMPLES / "shop/thumbnail.c")
    result = run([*MIXEDTRACE, "run", "--native", "--", *shop.command()], cwd=tmp_path)
    assert result.stdout == "Served 2000 orders.\n"
    assert "SendReceipt" in result.stderr
    assert "ShowBasket" in result.stderr

    (path,) = tmp_path.iterdir()
    live = folded(path, heap="all", metric="live")
    assert live.total("Shop.Catalog.ShowBasket", "thumbnail_create") == 2000 * 64 * 64 * 4
    assert live.total("Shop.Catalog.ShowProduct", "thumbnail_create") == 0
    assert live.total("Shop.Checkout.SendReceipt", "[System.Byte[]]") == 2000 * (8000 + 24)


def test_wordcount_leaks_each_repeated_word(trace, program):
    traced = trace(
        program(SAMPLES / "wordcount/wordcount.c"), options=["--native"], input="To be or not to BE"
    )
    assert traced.stdout.split() == ["2", "to", "2", "be"]
    assert traced.folded(heap="native", metric="live").total("main", "to_lower_case") == len("to\0be\0")
