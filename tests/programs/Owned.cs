// Memory that no live object of the program accounts for. Each line of input names a situation and is answered
// with a line. With the argument `cured`, each situation has the change that its finding advises.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

public sealed class Plugin
{
    static byte[] table;

    public Plugin() => table = new byte[300_000];
    public void OnChanged() { }
    public override string ToString() => "plugin";
}

sealed class Document : IDisposable
{
    readonly byte[] contents = Owned.Filled(40_000);

    ~Document() => GC.KeepAlive(contents);
    public void Dispose() => GC.SuppressFinalize(this);
}

sealed class Connection
{
    public static readonly ManualResetEventSlim Entered = new(), Released = new();

    ~Connection()
    {
        Entered.Set();
        Released.Wait();
        GC.KeepAlive(this);
    }
}

static class Owned
{
    static readonly List<object> kept = new();
    static readonly List<WeakReference> contexts = new();
    static bool cured;
    static event Action Changed;

    public static byte[] Filled(int size)
    {
        var bytes = new byte[size];
        Array.Fill(bytes, (byte)1);
        return bytes;
    }

    // It frees its handle just before Subscribe makes one, so it is always the one that makes the table grow.
    [MethodImpl(NoInlining)]
    static void Borrow() => GCHandle.Alloc(kept, GCHandleType.Weak).Free();

    [MethodImpl(NoInlining)]
    static void Subscribe()
    {
        var handle = GCHandle.Alloc(kept, GCHandleType.Weak);
        if (cured)
            handle.Free();
    }

    [MethodImpl(NoInlining)]
    static void RunPlugin(Action<object> use)
    {
        var context = new AssemblyLoadContext("plugin", isCollectible: true);
        var type = context.LoadFromAssemblyPath(typeof(Plugin).Assembly.Location).GetType("Plugin");
        use(Activator.CreateInstance(type));
        context.Unload();
        contexts.Add(new WeakReference(context, trackResurrection: true));
    }

    static void Listen(object plugin)
    {
        var handler = plugin.GetType().GetMethod("OnChanged").CreateDelegate<Action>(plugin);
        Changed += handler;
        if (cured)
            Changed -= handler;
    }

    static void Register(object plugin)
    {
        kept.Add(plugin);
        if (cured)
            kept.Remove(plugin);
    }

    static void Describe(object plugin) => GC.KeepAlive(cured ? plugin.ToString() : (object)((dynamic)plugin).ToString());

    [MethodImpl(NoInlining)]
    static void OpenContext()
    {
        var context = new AssemblyLoadContext("script", isCollectible: true);
        context.LoadFromAssemblyPath(typeof(Plugin).Assembly.Location);
        if (cured)
            context.Unload();
        else
            kept.Add(context);
    }

    [MethodImpl(NoInlining)]
    static void EmitProxy() =>
        kept.Add(AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Proxy"), AssemblyBuilderAccess.Run));

    [MethodImpl(NoInlining)]
    static void BeginReceive() =>
        kept.Add(cured ? GC.AllocateArray<byte>(100, pinned: true) : GCHandle.Alloc(new byte[100], GCHandleType.Pinned));

    [MethodImpl(NoInlining)]
    static void ReceiveBurst()
    {
        var batch = new List<byte[]>();
        for (int index = 0; index < 8000; index++)
        {
            batch.Add(Filled(10_000));
            if (index % 40 == 0)
                BeginReceive();
        }
    }

    [MethodImpl(NoInlining)]
    static void OpenDocuments()
    {
        var open = Enumerable.Range(0, 900).Select(_ => new Document()).ToList();
        if (cured)
            open.ForEach(document => document.Dispose());
    }

    [MethodImpl(NoInlining)]
    static void Connect() => GC.KeepAlive(new Connection());

    static void Repeat(int count, Action action)
    {
        for (int index = 0; index < count; index++)
            action();
    }

    static void Collect()
    {
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        GC.WaitForPendingFinalizers();
    }

    static object Do(string situation)
    {
        switch (situation)
        {
            case "pid": return Environment.ProcessId;
            case "handles":
                Repeat(1_000_000, () => { Borrow(); Subscribe(); });
                break;
            case "unload" or "register" or "dynamic":
                Repeat(12, () => RunPlugin(situation == "unload" ? Listen : situation == "register" ? Register : Describe));
                Repeat(4, Collect);
                return contexts.Count(context => context.IsAlive);
            case "load":
                Repeat(110, OpenContext);
                Repeat(4, Collect);
                return AssemblyLoadContext.All.Count();
            case "emit":
                Repeat(cured ? 1 : 300, EmitProxy);
                return AppDomain.CurrentDomain.GetAssemblies().Length;
            case "pins":
                ReceiveBurst();
                Repeat(2, Collect);
                break;
            case "documents": OpenDocuments(); break;
            case "block":
                if (cured)
                    Connection.Released.Set();
                Connect();
                GC.Collect();
                Connection.Entered.Wait();
                Repeat(500, Connect);
                GC.Collect();
                break;
            case "release": Connection.Released.Set(); break;
            case "memory":
                var info = GC.GetGCMemoryInfo();
                return $"{info.FragmentedBytes} {info.TotalCommittedBytes} {info.PinnedObjectsCount}";
            default: return Mixedtrace.Snapshot(situation);
        }
        return "done";
    }

    static void Main(string[] arguments)
    {
        cured = arguments.Contains("cured");
        while (Console.ReadLine() is { } line)
            Console.WriteLine(Do(line));
    }
}
