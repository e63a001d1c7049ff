// Each situation has a fault, and with the argument `cured` the change that its finding advises.
using System;
using System.Collections.Generic;
using System.IO;
using System.IO.MemoryMappedFiles;
using System.Linq.Expressions;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;
using System.Xml.Serialization;
using static System.Runtime.CompilerServices.MethodImplOptions;

record Row(string Category);

sealed class Picture : IDisposable
{
    readonly IntPtr pixels;
    public Picture(IntPtr pixels) => this.pixels = pixels;
    ~Picture() => Marshal.FreeHGlobal(pixels);

    public void Dispose()
    {
        Marshal.FreeHGlobal(pixels);
        GC.SuppressFinalize(this);
    }
}

static class Cures
{
    static readonly List<object> kept = new();
    static object dropped;
    static bool cured;

    [DllImport("mixedtrace")] static extern int mixedtrace_snapshot(string name);
    [DllImport("libc")] static extern int malloc_trim(nint pad);

    static unsafe IntPtr Block(int size)
    {
        var block = Marshal.AllocHGlobal(size);
        new Span<byte>((void*)block, size).Fill(1);
        return block;
    }

    static byte[] Filled(int size)
    {
        var bytes = new byte[size];
        Array.Fill(bytes, (byte)1);
        return bytes;
    }

    // The last block stays, so that the heap cannot shrink from its top.
    static void Burst(int count)
    {
        var blocks = new IntPtr[count];
        for (int index = 0; index < count; index++)
            blocks[index] = Block(10_000);
        for (int index = 0; index < count - 1; index++)
            Marshal.FreeHGlobal(blocks[index]);
    }

    // The threads work in turn. Each that stays keeps its arena and its stack.
    static void OnThreads(int count, Action work, bool stay = true)
    {
        for (int index = 0; index < count; index++)
        {
            var done = new ManualResetEventSlim();
            new Thread(() => { work(); done.Set(); Thread.Sleep(stay ? Timeout.Infinite : 0); }) { IsBackground = true }.Start();
            done.Wait();
        }
    }

    static void FillStack() => (stackalloc byte[800_000]).Fill(1);

    static void Decode()
    {
        for (int round = 0; round < 3; round++)
            Marshal.FreeHGlobal(Block(20_000_000));
    }

    [MethodImpl(NoInlining)]
    static void PinAmongGarbage()
    {
        var batch = new List<byte[]>();
        for (int index = 0; index < 10_000; index++)
        {
            batch.Add(Filled(10_000));
            if (index % 50 == 0)
                kept.Add(cured ? GC.AllocateArray<byte>(100, pinned: true) : GCHandle.Alloc(new byte[100], GCHandleType.Pinned));
        }
    }

    [MethodImpl(NoInlining)]
    static void KeepAmongLargeGarbage()
    {
        var batch = new List<byte[]>();
        for (int index = 0; index < 50; index++)
        {
            batch.Add(Filled(2_000_000));
            kept.Add(Filled(90_000));
        }
    }

    [MethodImpl(NoInlining)]
    static void KeepAmongOldGarbage()
    {
        var batch = new List<object>();
        for (int index = 0; index < 12_000; index++)
            (index % 20 == 0 ? kept : batch).Add(Filled(10_000));
        GC.Collect();
        GC.Collect();
        GC.KeepAlive(batch);
    }

    // A background GC only sweeps, so it leaves the gaps. The next blocking one measures them.
    static void Sweep()
    {
        long before = GC.GetGCMemoryInfo(GCKind.Background).Index;
        GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        while (GC.GetGCMemoryInfo(GCKind.Background).Index == before)
            Thread.Sleep(10);
        GC.Collect(0);
    }

    // The more large objects are live, the more garbage the GC lets gather beside them.
    static void RenderPages()
    {
        for (int index = 0; index < 10; index++)
            kept.Add(Filled(10_000_000));
        for (int page = 0; page < 30; page++)
            dropped = cured && page > 0 ? dropped : Filled(10_000_000);
    }

    // A few blocks stay, and each holds its page.
    static void Sift(int count)
    {
        var blocks = new IntPtr[count];
        for (int index = 0; index < count; index++)
            blocks[index] = Block(256);
        for (int index = 0; index < count; index++)
        {
            if (index % 16 != 0)
                Marshal.FreeHGlobal(blocks[index]);
        }
    }

    [MethodImpl(NoInlining)]
    static void LoadPlugins()
    {
        var image = File.ReadAllBytes(typeof(Cures).Assembly.Location);
        for (int index = 0; index < (cured ? 1 : 600); index++)
            new AssemblyLoadContext("plugin").LoadFromStream(new MemoryStream(image)).GetTypes();
    }

    static void Parse()
    {
        var known = new HashSet<string>();
        for (int index = 0; index < 20_000; index++)
        {
            var category = new string((char)('a' + index % 8), 400);
            if (cured && !known.Add(category))
                known.TryGetValue(category, out category);
            kept.Add(new Row(category));
        }
    }

    [MethodImpl(NoInlining)]
    static void Preview()
    {
        for (int index = 0; index < 40; index++)
        {
            var picture = new Picture(Block(1_000_000));
            if (cured)
                picture.Dispose();
        }
    }

    static void WaitFor(Task work, CountdownEvent begun)
    {
        begun.Signal();
        work.Wait();
    }

    static async Task Await(Task work, CountdownEvent begun)
    {
        begun.Signal();
        await work;
    }

    // The pool would take minutes to add so many threads by itself.
    static void ServeRequests()
    {
        ThreadPool.SetMinThreads(cured ? 1 : 450, 1);
        var (never, begun) = (new TaskCompletionSource().Task, new CountdownEvent(450));
        for (int index = 0; index < 450; index++)
            _ = cured ? Task.Run(() => Await(never, begun)) : Task.Run(() => WaitFor(never, begun));
        begun.Wait();
    }

    // This constructor, unlike the one without a root, emits an assembly each time.
    [MethodImpl(NoInlining)]
    static void Serialize()
    {
        XmlSerializer known = null;
        for (int index = 0; index < 200; index++)
        {
            if (!cured || known == null)
                known = new XmlSerializer(typeof(int[]), new XmlRootAttribute("numbers"));
            known.Serialize(Stream.Null, new int[1]);
        }
    }

    static void OpenViews()
    {
        for (int index = 0; index < 40; index++)
        {
            var view = MemoryMappedFile.CreateNew(null, 1 << 20).CreateViewAccessor();
            for (int offset = 0; offset < 1 << 20; offset += 4096)
                view.Write(offset, 1);
            kept.Add(view);
            if (cured)
                view.Dispose();
        }
    }

    [MethodImpl(NoInlining)]
    static void MakeHandles(string kind)
    {
        var (tags, buffer) = (new ConditionalWeakTable<object, object>(), new byte[8]);
        kept.Add(tags);
        for (int index = 0; index < 500_000; index++)
        {
            var target = new object();
            switch (kind)
            {
                case "observers":
                    kept.Add(new WeakReference(target));
                    if (cured && index % 10_000 == 0)
                        DropDeadObservers();
                    break;
                case "tags":
                    kept.Add(target);
                    tags.Add(target, buffer);
                    if (cured)
                        tags.Remove(target);
                    if (index % 10_000 == 0)
                        FinalizeGarbage();
                    break;
                case "dependents":
                    var dependent = new DependentHandle(target, buffer);
                    if (cured)
                        dependent.Dispose();
                    break;
                case "memory":
                    var pin = buffer.AsMemory().Pin();
                    if (cured)
                        pin.Dispose();
                    break;
            }
        }
    }

    static void DropDeadObservers()
    {
        FinalizeGarbage();
        kept.RemoveAll(one => one is WeakReference { IsAlive: false });
    }

    static void FinalizeGarbage()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    [MethodImpl(NoInlining)]
    static void CompileFilters()
    {
        Expression<Func<int, bool>> filter = number => number > 1;
        for (int index = 0; index < 15_000; index++)
            kept.Add(cured && index > 0 ? kept[0] : filter.Compile());
    }

    [MethodImpl(NoInlining)]
    static void ShareKeys()
    {
        var known = new HashSet<string>();
        for (int index = 0; index < 200_000; index++)
        {
            var key = $"customer-{index,100}";
            if (!cured)
                string.Intern(key);
            else if (known.Add(key) && known.Count > 1000)
                known.Clear();
        }
    }

    static void Main(string[] arguments)
    {
        cured = arguments[^1] == "cured";
        switch (arguments[0])
        {
            case "scattered":
                Burst(6000);
                if (cured)
                    malloc_trim(0);
                break;
            case "arenas": OnThreads(6, () => Burst(1200)); break;
            case "buffers": OnThreads(3, Decode); break;
            case "churn":
                for (int index = 0; index < 30_000; index++)
                    dropped = Filled(10_000);
                break;
            case "pins":
                PinAmongGarbage();
                GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
                break;
            case "large":
                KeepAmongLargeGarbage();
                if (cured)
                    GCSettings.LargeObjectHeapCompactionMode = GCLargeObjectHeapCompactionMode.CompactOnce;
                GC.Collect();
                break;
            case "sparse":
                KeepAmongOldGarbage();
                Sweep();
                if (cured)
                    GC.Collect(2, Enum.Parse<GCCollectionMode>("Aggressive"), blocking: true, compacting: true);
                return; // The GC of a snapshot would close the gaps.
            case "pages": RenderPages(); break;
            case "sifted":
                for (int batch = 0; batch < (cured ? 20 : 1); batch++)
                    Sift(cured ? 12_000 : 240_000);
                break;
            case "plugins": LoadPlugins(); break;
            case "threads":
                for (int index = 0; index < 40; index++)
                    OnThreads(1, FillStack, stay: !cured);
                break;
            case "batches":
                for (int batch = 0; batch < (cured ? 10 : 1); batch++)
                    Burst(cured ? 600 : 6000);
                malloc_trim(0);
                break;
            case "blocked": ServeRequests(); break;
            case "serializers": Serialize(); break;
            case "views": OpenViews(); break;
            case "blocks":
                for (int index = 0; index < 4000; index++)
                {
                    var block = Block(10_000);
                    if (cured)
                        Marshal.FreeHGlobal(block);
                }
                break;
            case "strings": Parse(); break;
            case "pictures":
                Preview();
                FinalizeGarbage();
                break;
            case "observers" or "tags" or "dependents" or "memory": MakeHandles(arguments[0]); break;
            case "keys": ShareKeys(); break;
            case "expressions": CompileFilters(); break;
        }
        mixedtrace_snapshot("done");
    }
}
