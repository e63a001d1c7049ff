// Leaks, and things that only look like them. `grow` never forces a collection.
using System;
using System.Collections.Generic;
using System.IO;
using System.IO.Compression;
using System.IO.MemoryMappedFiles;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

class Link
{
    public Link Next;
    public byte[] Payload = new byte[2000];
}

static class Growth
{
    const int Rounds = 400;
    static Link leaked, warmed;
    static readonly Queue<byte[]> cache = new();
    static readonly Queue<IntPtr> nativeCache = new();
    static readonly byte[][] window = new byte[10][];
    static byte[] scratch;

    [MethodImpl(NoInlining)] static IntPtr Block() => Marshal.AllocHGlobal(3000);
    [MethodImpl(NoInlining)] static long LeakNative() => (long)Block() + 1;
    [MethodImpl(NoInlining)] static void LeakManaged() => leaked = new Link { Next = leaked };
    [MethodImpl(NoInlining)] static void WarmUp() => warmed = new Link { Next = warmed };
    [MethodImpl(NoInlining)] static void Churn() => scratch = new byte[50_000];

    // Large objects die only in a full collection, so this one's live bytes climb between them.
    [MethodImpl(NoInlining)] static void AwaitCollection(int round) => window[round % window.Length] = new byte[90_000];

    [MethodImpl(NoInlining)]
    static void FillBoundedCaches()
    {
        cache.Enqueue(new byte[5000]);
        nativeCache.Enqueue(Block());
        if (cache.Count > 50)
        {
            cache.Dequeue();
            Marshal.FreeHGlobal(nativeCache.Dequeue());
        }
    }

    static void Grow()
    {
        for (int round = 0; round < Rounds; round++)
        {
            if (round < Rounds / 10)
                WarmUp();
            LeakManaged();
            LeakNative();
            FillBoundedCaches();
            Churn();
            AwaitCollection(round);
            Thread.Sleep(10);
        }
    }

    [MethodImpl(NoInlining)]
    static void ForgetToDispose() => new DeflateStream(Stream.Null, CompressionLevel.Fastest).WriteByte(1);

    [MethodImpl(NoInlining)]
    static void Dispose()
    {
        using var stream = new DeflateStream(Stream.Null, CompressionLevel.Fastest);
        stream.WriteByte(1);
    }

    static void Finalized()
    {
        for (int i = 0; i < 300; i++)
        {
            ForgetToDispose();
            Dispose();
        }
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    [MethodImpl(NoInlining)] static void Remember(List<byte[]> list) => list.Add(new byte[1000]);

    static void Local()
    {
        var list = new List<byte[]>();
        for (int i = 0; i < 3000; i++)
            Remember(list);
    }

    static readonly CancellationTokenSource shutdown = new(), timeout = new();
    static readonly List<IDisposable> views = new();

    [MethodImpl(NoInlining)]
    static void Read() => CancellationTokenSource.CreateLinkedTokenSource(shutdown.Token, new CancellationTokenSource().Token);

    [MethodImpl(NoInlining)]
    static void Ping() => CancellationTokenSource.CreateLinkedTokenSource(shutdown.Token, timeout.Token).Dispose();

    [MethodImpl(NoInlining)]
    static IDisposable Map()
    {
        using var file = MemoryMappedFile.CreateNew(null, 50_000);
        var view = file.CreateViewAccessor();
        view.WriteArray(0, new byte[50_000], 0, 50_000);
        return view;
    }

    [MethodImpl(NoInlining)] static void MapAndKeep() => views.Add(Map());
    [MethodImpl(NoInlining)] static void MapAndDispose() => Map().Dispose();

    static void Forget()
    {
        for (int round = 0; round < Rounds / 2; round++)
        {
            for (int call = 0; call < 50; call++)
            {
                Read();
                Ping();
            }
            MapAndKeep();
            MapAndDispose();
            if (round % 20 == 0)
                GC.Collect();
            Thread.Sleep(15);
        }
    }

    static void Main(string[] arguments) =>
        (arguments[0] switch { "grow" => Grow, "finalized" => Finalized, "forget" => Forget, _ => (Action)Local })();
}
