"""Small traces with known figures, for the tests of the interactive view and the page."""

from devtools.paths import CHECKOUT
from tests.trace_builder import TraceBuilder

SHOP = CHECKOUT / "samples/shop/Shop.cs", CHECKOUT / "samples/shop/thumbnail.c"
WITH_GCS = {"DOTNET_GCgen0size": "800000"}  # By default, gen0 can be larger than all that SHOP allocates.
HOSTILE = [
    "</script><script>window.broken=1</script>",
    "<img src=x onerror='window.broken=1'>",
    "[bold red]markup[/] [/oops] [@click=app.quit]x",
    '"quoted" $data ${style} \\ &amp; <!-- 型',
    "\x1b]0;title\x07\x1b[2J",
]
# A pattern, a name, and whether they match.
PATTERNS = [
    ("Cart.Add", "Shop.Cart.AddRange", True),
    ("cart.add", "Shop.Cart.Add", True),
    ("Cart.add", "Shop.Cart.Add", False),
    ("größe", "Shop.GRÖßE", True),
    ("^shop.*add$", "Shop.Cart.Add", True),
    ("^Cart", "Shop.Cart.Add", False),
    (r"cart\Wadd", "Shop.Cart.Add", True),
    ("Load|Save", "Shop.Save", True),
    ("[Ss]hop.[A-C]", "Shop.Cart", True),
    ("operator new(unsigned long)", "operator new(unsigned long)", True),
    ("libfoo.so+0x1a", "libfoo.so+0x1a2b", True),
    ("(unclosed", "an (unclosed one", True),
    ("a{99999999999999999999}", "a", False),
    ("byte[]", "[System.Byte[]]", True),
    ("[Order]", "[Order]", True),
    ("[Order]", "Shop.Load", False),
    ("[Order[,]]", "[Order[]]", False),
    ("[System.String]", "Shop.Main", False),
    ("[String]", "[System.String]", True),
    ("[String]", "[System.Text.StringBuilder]", False),
    ("[String]", "[Shop.LongString]", False),
    ("Dictionary<Int32, Order>.Add", "System.Dictionary<System.Int32, Shop.Order>.Add", True),
    ("Cart.Add(Größe)", "Shop.Cart.Add(Läden.Größe)", True),
    (" Cart.Add ", "Shop.Cart.Add", True),
]


def line_of(text, source=SHOP[0]):
    return next(n for n, line in enumerate(source.read_text().splitlines(), 1) if text in line)


def service(seconds=4, kept=1_000_000):
    """Each second, Cache.Add keeps `kept` bytes and Page.Render drops 5 MB. Image.Load holds 3 MB at 1 s."""
    b = TraceBuilder()
    cache = b.counter(["App.Main", "App.Serve", "Cache.Add"], type="Cache.Entry")
    page = b.counter(["App.Main", "App.Serve", "Page.Render"], type="System.String")
    image = b.counter(["App.Main", "Image.Load"])
    warm = b.counter(["App.Main", "App.Warm", "Cache.Add"], type="Cache.Entry")
    b.add("allocated confirmed", warm, 700, 70_000)
    b.add("allocated peak", image, 3, 3_000_000)
    for second in range(1, seconds + 1):
        b.add("allocated confirmed peak", cache, 10, kept)
        b.add("allocated temporary", page, 500, 5_000_000)
        if second == 2:
            b.add("freed", image, 2, 2_500_000)
        b.gauge("rss", 20_000_000 + second * kept)
        b.moment(second, *{2: ("snapshot", "warm"), 4: ("exit",)}.get(second, ()))
    return b


def hostile():
    b = TraceBuilder(command=HOSTILE[1])
    for name in HOSTILE:
        counter = b.counter([b.method("App", name)], type=name, thread=name)
        b.add("allocated confirmed", counter, 1, 1000)
    b.row("notices", code=b.string("odd"), text=b.string(" ".join(HOSTILE)))
    b.moment(1, "snapshot", HOSTILE[1])
    b.moment(2, "exit")
    return b


def deep(frames):
    b = TraceBuilder()
    b.add("allocated confirmed", b.counter(["App.Main", *["App.Descend"] * frames], type="App.Leaf"), 1, 4000)
    b.moment(1, "exit")
    return b


def empty():
    b = TraceBuilder()
    b.moment(0, "exit")
    return b


def leaking():
    """A method with a hostile name calls App.Keep, which leaks a megabyte a second."""
    b = TraceBuilder()
    kept = b.counter([b.method("App", HOSTILE[0]), "App.Keep"])
    for second in range(1, 21):
        b.add("allocated", kept, 1, 1_000_000)
        b.moment(second)
    return b
