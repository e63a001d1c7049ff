// A process that has its memory before any tool comes. It takes one request a line, and answers each.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;

class Link { public Link Next; }
class Item { public string Text; }
class InStatic { }
class InStruct { }
class InGeneric { }
class InValueGeneric { }
class OnThread { }
class OnThreadInGeneric { }
class OnThreadInStruct { }
class OnStack { }
class InHandle { }
class InPlugin { }
class PluginLink { public PluginLink Next; }
class Attached { }
class Garbage { }
struct Holder<T> { public long Number; public T Value; }

static class Cache<T> {
    public static int Count;
    public static object Unused, Value;
    [ThreadStatic] public static int Depth;
    [ThreadStatic] public static object Spare, Current;
}

static class Scratch {
    [ThreadStatic] public static Holder<OnThreadInStruct> Slot;
}

public static class Plugin {
    static InPlugin kept;

    public static object Visit() => kept = new InPlugin();

    public static object Chain() {
        PluginLink head = null;
        for (int i = 0; i < 1_500_000; i++) head = new PluginLink { Next = head };
        return head;
    }
}

static class Grown {
    static InStatic plain;
    static Holder<InStruct> holder;
    static Item[] items;
    static Link head, litter;
    static Link[] tangle;
    static byte[] pinned;
    static object visited;
    static readonly ConditionalWeakTable<InStatic, Attached> attachments = new();
    [ThreadStatic] static OnThread onThread;
    static volatile int rounds;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Plant() {
        plain = new InStatic();
        holder.Value = new InStruct();
        Cache<string>.Count = 1;
        Cache<string>.Value = new InGeneric();
        Cache<long>.Value = new InValueGeneric();
        attachments.Add(plain, new Attached());
        GCHandle.Alloc(new InHandle());
        GCHandle.Alloc(new Garbage(), GCHandleType.Weak);
        pinned = GC.AllocateArray<byte>(12_345, pinned: true);
        // Ten texts, a thousand times each.
        items = new Item[20_000];
        for (int i = 0; i < 10_000; i++) items[i] = new Item { Text = "a secret of " + i % 10 };
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void PlantOnThread() {
        onThread = new OnThread();
        Cache<string>.Depth = 1;
        Cache<string>.Current = new OnThreadInGeneric();
        Scratch.Slot.Value = new OnThreadInStruct();
    }

    static void Keep(object planted) {
        PlantOnThread();
        var local = new OnStack();
        ((ManualResetEventSlim)planted).Set();
        Thread.Sleep(Timeout.Infinite);
        GC.KeepAlive(local);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void VisitPlugin(string method = "Visit") {
        var context = new AssemblyLoadContext(null, true);
        visited = context.LoadFromAssemblyPath(typeof(Grown).Assembly.Location)
            .GetType("Plugin").GetMethod(method).Invoke(null, null);
        context.Unload();
    }

    // Unloading takes several GCs, with finalizers in between. It does not wait for those, which may be held up.
    static string DropPlugin() {
        visited = null;
        for (int i = 0; i < 10; i++) {
            GC.Collect();
            Thread.Sleep(10);
        }
        return "dropped";
    }

    [DllImport("libc")] static extern int open(string path, int flags);

    // Random references do not compress.
    static string Tangle(int count) {
        var random = new Random(1);
        var links = Array.ConvertAll(new Link[100_000], _ => new Link());
        tangle = new Link[count];
        for (int i = 0; i < count; i++) tangle[i] = links[random.Next(links.Length)];
        return "tangled";
    }

    // GCs of every kind, threads and assemblies come and go.
    static void Churn() {
        for (;; rounds++) {
            var brief = new Thread(() => {
                VisitPlugin();
                Cache<Thread>.Current = new byte[100_000];
            });
            brief.Start();
            brief.Join();
            GC.Collect(rounds % 3, GCCollectionMode.Forced, blocking: rounds % 2 == 0);
        }
    }

    // The runtime turns a request for a background GC down while the heap is small, and now and then after.
    static bool CollectsInBackground() {
        long before = GC.GetGCMemoryInfo(GCKind.Background).Index;
        for (int attempt = 0; attempt < 20; attempt++) {
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            GC.Collect();
            if (GC.GetGCMemoryInfo(GCKind.Background).Index != before) return true;
        }
        return false;
    }

    static object Answer(string[] words) {
        switch (words[0]) {
            case "pid": return Environment.ProcessId;
            case "nudge":
                new Thread(() => { for (;;) GC.Collect(2, GCCollectionMode.Forced, blocking: false); }) { IsBackground = true }.Start();
                return "nudging";
            case "links":
                for (int i = int.Parse(words[1]); i > 0; i--) head = new Link { Next = head };
                return "linked";
            case "garbage":
                for (int i = int.Parse(words[1]); i > 0; i--) Volatile.Write(ref litter, new Link());
                litter = null;
                return "littered";
            case "assemblies":
                string[] framework = ((string)AppContext.GetData("TRUSTED_PLATFORM_ASSEMBLIES")).Split(':');
                foreach (string file in framework[..int.Parse(words[1])])
                    System.Reflection.Assembly.Load(System.IO.Path.GetFileNameWithoutExtension(file));
                return "loaded";
            case "tangle": return Tangle(int.Parse(words[1]));
            case "plugin":
                VisitPlugin("Chain");
                return "loaded";
            case "drop-plugin": return DropPlugin();
            case "finalize":
                GC.WaitForPendingFinalizers();
                return "finalized";
            case "open": return open(words[1], int.Parse(words[2])) >= 0;
            case "collect":
                GC.Collect();
                return "collected";
            case "churn":
                new Thread(Churn) { IsBackground = true }.Start();
                return "churning";
            case "rounds": return rounds;
            case "background": return CollectsInBackground();
            case "collections": return GC.CollectionCount(2);
            case "survivors":
                return GC.GetGCMemoryInfo(GCKind.FullBlocking).PromotedBytes;
            case "no-gc": return GC.TryStartNoGCRegion(50_000_000);
            case "end-no-gc":
                GC.EndNoGCRegion();
                return "ended";
            default: throw new ArgumentException(words[0]);
        }
    }

    static void Main() {
        Plant();
        var planted = new ManualResetEventSlim();
        new Thread(Keep) { Name = "keeper", IsBackground = true }.Start(planted);
        planted.Wait();
        while (Console.ReadLine() is string line) Console.WriteLine(Answer(line.Split()));
    }
}
