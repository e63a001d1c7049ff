// Objects in known numbers, with known fates.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class Kept { public long A, B, C; }         // 40 bytes
class Garbage { public long A; }            // 24 bytes
class Aged { public long A, B; }            // 32 bytes
class Link { public Link Next; }            // 24 bytes
class Worked { public long A; }
class Churned { public long A, B, C, D; }   // 48 bytes
class Local { public long A; }
struct Large { public long A; }
struct Pinned { public long A; }
struct Big { public long A; }

static class Objects
{
    const MethodImplOptions Visible = MethodImplOptions.NoInlining;
    static readonly List<object> kept = new();
    static volatile object sink;

    [MethodImpl(Visible)] static void Keep() { for (int i = 0; i < 1000; i++) kept.Add(new Kept()); }
    [MethodImpl(Visible)] static void Drop() { for (int i = 0; i < 300_000; i++) sink = new Garbage(); sink = null; }
    [MethodImpl(Visible)] static void KeepText() { for (int i = 0; i < 100; i++) kept.Add(new char[101]); }
    [MethodImpl(Visible)] static void KeepLarge() { for (int i = 0; i < 6; i++) { sink = new Large[20_000]; if (i % 2 == 0) kept.Add(sink); } sink = null; }
    [MethodImpl(Visible)] static void KeepPinned() { for (int i = 0; i < 10; i++) kept.Add(GC.AllocateArray<Pinned>(10, pinned: true)); }
    [MethodImpl(Visible)] static void Work() { for (int i = 0; i < 700; i++) sink = new Worked(); sink = null; }

    [MethodImpl(Visible)]
    static void AgeAndRelease()
    {
        var aged = new Aged[500_000];
        for (int i = 0; i < aged.Length; i++) aged[i] = new Aged();
        GC.Collect(0);
        GC.KeepAlive(aged);
    }

    [MethodImpl(Visible)]
    static void Chain()
    {
        Link head = null;
        for (int i = 0; i < 1_000_000; i++) head = new Link { Next = head };
        kept.Add(head);
        GC.Collect();
    }

    static void Planted()
    {
        Keep();
        Drop();
        KeepText();
        KeepLarge();
        KeepPinned();
        AgeAndRelease();
        var worker = new Thread(Work) { Name = "a worker with a long name ✓" };
        worker.Start();
        worker.Join();
    }

    // Threads replace survivors of all sizes while background, blocking and compacting collections run.
    [MethodImpl(Visible)]
    static void Replace(object[] small, object[] large, int seed)
    {
        var random = new Random(seed);
        for (int i = 0; i < 600_000; i++)
        {
            small[i < small.Length ? i : random.Next(small.Length)] = new Churned();
            if (i % 2000 == 0) large[i / 2000 % large.Length] = new Big[11_000 + i / 2000 % large.Length];
            if (i % 50_000 == 0) GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            if (i % 7000 == 0) GC.Collect(i / 7000 % 2);
            if (i == 300_000)
            {
                var pin = GCHandle.Alloc(new byte[10], GCHandleType.Pinned);
                System.Runtime.GCSettings.LargeObjectHeapCompactionMode = System.Runtime.GCLargeObjectHeapCompactionMode.CompactOnce;
                GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
                pin.Free();
            }
        }
    }

    static void Churn()
    {
        var threads = new List<Thread>();
        for (int seed = 0; seed < 3; seed++)
        {
            object[] small = new object[50_000], large = new object[10];
            kept.Add(small);
            kept.Add(large);
            int own = seed;
            threads.Add(new Thread(() => Replace(small, large, own)));
        }
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        Console.WriteLine($"background={GC.GetGCMemoryInfo(GCKind.Background).Index > 0}");
    }

    [MethodImpl(Visible)]
    static void FillLocal(List<Local> list) { for (int i = 0; i < 400_000; i++) list.Add(new Local()); }

    static void Main(string[] args)
    {
        switch (args[0])
        {
            case "planted": Planted(); break;
            case "chain": Chain(); break;
            case "churn": Churn(); break;
            case "local" or "collected-local":
                var local = new List<Local>();
                FillLocal(local);
                if (args[0] != "local") GC.Collect();
                GC.KeepAlive(local);
                break;
        }
    }
}
