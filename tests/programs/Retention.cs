// Keeps objects of distinct types alive, each by one kind of root.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;

class Base { public Order[] Orders; }
class Store : Base { public long Stock = 1; }
class Order { public byte[] Payload = new byte[1000]; public Shared Shared; }
class Shared { }
class Local { }
class Handled { }
class Weak { }
class PerThread { }
class InStruct { }
class InGeneric { }
class Attached { }
class Late { }
class Node { public Node Next; }
class Tail : Node { }
struct Pair { public long Number; public InStruct Value; }
static class Generic<T> { public static int Count; public static Pair Pair; public static InGeneric Other, Value; }

public static class Plugin {
    static Late late;

    public static object Visit() {
        late = new Late();
        return new Handle();
    }

    class Handle { }
}

class Blocker {
    public static readonly ManualResetEventSlim Entered = new(), Released = new();
    ~Blocker() { Entered.Set(); Released.Wait(); }
}

class Wrapper {
    readonly IntPtr block = Marshal.AllocHGlobal(1234);
    ~Wrapper() { Marshal.FreeHGlobal(block); }
}

static class Retention {
    [DllImport("mixedtrace")] static extern int mixedtrace_snapshot(string name);

    static Store store;
    static Shared shared;
    static Pair pair;
    static Node head;
    static LinkedList<int> ring;
    static object late;
    static readonly ConditionalWeakTable<Shared, Attached> attachments = new();
    [ThreadStatic] static PerThread perThread;
    static volatile bool stopping;

    static void Snapshot(string name) {
        if (mixedtrace_snapshot(name) != 0) throw new Exception("no snapshot");
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fill(int from, int to) {
        for (int i = from; i < to; i++) store.Orders[i] = new Order { Shared = shared };
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Plant() {
        shared = new Shared();
        store = new Store { Orders = new Order[1000] };
        Fill(0, 700);
        pair.Value = new InStruct();
        perThread = new PerThread();
        Generic<string>.Value = new InGeneric();
        Generic<string>.Other = Generic<int>.Value = null;
        Generic<string>.Count = 1;
        Generic<string>.Pair = default;
        attachments.Add(shared, new Attached());
        GCHandle.Alloc(new Handled());
        GCHandle.Alloc(new Weak(), GCHandleType.Weak);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Hold() {
        var local = new Local();
        Snapshot("first");
        GC.KeepAlive(local);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Abandon(Func<object> make, int count) {
        for (int i = 0; i < count; i++) make();
    }

    static void StopFinalizerThread() {
        Abandon(() => new Blocker(), 1);
        GC.Collect();
        Blocker.Entered.Wait();
    }

    static void BlockFinalizer() {
        StopFinalizerThread();
        Abandon(() => new Wrapper(), 5000);
        Snapshot("blocked");
        Blocker.Released.Set();
        GC.WaitForPendingFinalizers();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static object VisitACopy() {
        var context = new AssemblyLoadContext(null, true);
        var copy = context.LoadFromAssemblyPath(typeof(Retention).Assembly.Location);
        var result = copy.GetType("Plugin").GetMethod("Visit").Invoke(null, null);
        context.Unload();
        return result;
    }

    // The assemblies are dead but cannot finish unloading, and other data moves to where their statics were.
    static void HalfUnload() {
        Plant();
        StopFinalizerThread();
        var filler = new List<byte[]>();
        for (int i = 0; i < 4; i++) {
            for (int j = 0; j < 5; j++) {
                VisitACopy();
                filler.Add(new byte[50000]);
                Array.Fill(filler[^1], (byte)0x41);
            }
            GC.Collect(2, GCCollectionMode.Forced, true, true);
            Snapshot($"busy{i}");
        }
        Blocker.Released.Set();
    }

    // Collections, threads and assemblies come and go while graphs are taken.
    static void Churn() {
        Plant();
        var busy = new Thread(() => {
            for (int round = 0; !stopping; round++) {
                var brief = new Thread(() => VisitACopy());
                brief.Start();
                brief.Join();
                GC.Collect(round % 3, GCCollectionMode.Forced, round % 2 == 0);
            }
        });
        busy.Start();
        for (int i = 0; i < 4; i++) {
            Thread.Sleep(30);
            Snapshot($"busy{i}");
        }
        stopping = true;
        busy.Join();
    }

    // Random references do not compress.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Tangle(int count) {
        var nodes = new Node[count];
        var random = new Random(1);
        for (int i = 0; i < count; i++) nodes[i] = new Node();
        foreach (var node in nodes) node.Next = nodes[random.Next(count)];
        late = nodes;
    }

    static void Main(string[] arguments) {
        switch (arguments[0]) {
            case "roots":
                Plant();
                Hold();
                var worker = new Thread(() => Fill(700, 1000)) { Name = "worker" };
                worker.Start();
                worker.Join();
                break;
            case "list":
                Snapshot("empty");
                head = new Tail();
                for (int i = int.Parse(arguments[1]); i > 0; i--) head = new Node { Next = head };
                break;
            case "ring":
                ring = new LinkedList<int>();
                for (int i = int.Parse(arguments[1]); i > 0; i--) ring.AddLast(i);
                break;
            case "tangle":
                Snapshot("empty");
                Tangle(int.Parse(arguments[1]));
                Snapshot("tangled");
                late = null;
                break;
            case "finalizer":
                BlockFinalizer();
                break;
            case "half-unload":
                HalfUnload();
                break;
            case "plugin":
                late = VisitACopy();
                break;
            case "wait":
                Plant();
                Console.WriteLine("ready");
                Thread.Sleep(Timeout.Infinite);
                break;
            case "churn":
                Churn();
                break;
        }
    }
}
