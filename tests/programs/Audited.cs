// Uses the heap in one way for each argument. Any other word takes a snapshot of that name, and prints what
// the runtime says of its heap.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.InteropServices;
using System.Threading;

static class Audited
{
    static readonly List<object> kept = new();
    static object dropped;

    // A small object that owns a large block, which only its finalizer frees.
    sealed class Picture
    {
        const int Size = 2 << 20;
        readonly IntPtr pixels = Marshal.AllocHGlobal(Size);

        public Picture() => Marshal.Copy(blank, 0, pixels, Size);
        ~Picture() => Marshal.FreeHGlobal(pixels);

        static readonly byte[] blank = new byte[Size];
    }

    static void ForgetPictures()
    {
        for (int i = 0; i < 100; i++) kept.Add(new Picture());
        kept.Clear();
    }

    static void Churn(int megabytes, int keepEvery = 50)
    {
        for (int i = 0; i < megabytes * 5000; i++)
        {
            dropped = new byte[100 + i % 150];
            if (i % keepEvery == 0) kept.Add(dropped);
        }
    }

    // Each thread leaves most of its allocation context unused at every GC.
    static void IdleThreads()
    {
        const int Threads = 100, Rounds = 20;
        var barrier = new Barrier(Threads + 1);
        var threads = Enumerable.Range(0, Threads).Select(_ => new Thread(() =>
        {
            for (int round = 0; round < Rounds; round++)
            {
                dropped = new object();
                barrier.SignalAndWait();
            }
        })).ToList();
        threads.ForEach(thread => thread.Start());
        for (int round = 0; round < Rounds; round++)
        {
            barrier.SignalAndWait();
            Churn(1);
            GC.Collect(0);
        }
        threads.ForEach(thread => thread.Join());
    }

    static void BriefThreads()
    {
        for (int i = 0; i < 500; i++)
        {
            var thread = new Thread(() => dropped = new object());
            thread.Start();
            thread.Join();
        }
    }

    static void LargeObjects()
    {
        for (int i = 0; i < 200; i++)
        {
            dropped = GC.AllocateArray<byte>(90_000 + 1000 * i, pinned: i % 4 == 0);
            if (i % 7 == 0) kept.Add(dropped);
        }
    }

    // ArrayPool makes its arrays in this way, and each gets an allocation context of its own.
    static void Buffers()
    {
        for (int i = 0; i < 5000; i++)
        {
            dropped = GC.AllocateUninitializedArray<byte>(8192);
            dropped = new byte[200];
        }
    }

    static void Pins()
    {
        for (int i = 0; i < 100_000; i++)
        {
            dropped = new byte[i % 300];
            if (i % 20 == 0) GCHandle.Alloc(dropped, GCHandleType.Pinned);
            if (i % 20 == 1) kept.Add(dropped);
            if (i % 10_000 == 0) GC.Collect(i / 10_000 % 2, GCCollectionMode.Forced, blocking: true, compacting: true);
        }
    }

    static void BackgroundGCs()
    {
        for (int round = 0; round < 4; round++)
        {
            Churn(10, keepEvery: 2);
            kept.RemoveRange(0, kept.Count / 2);
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            LargeObjects();
        }
    }

    static void KeepBusy()
    {
        new Thread(() => { for (;;) dropped = new byte[1000]; }) { IsBackground = true }.Start();
        Churn(5);
    }

    static void Report(string name)
    {
        Mixedtrace.Snapshot(name);
        long allocated = GC.GetTotalAllocatedBytes(precise: true);
        GCMemoryInfo info = GC.GetGCMemoryInfo(GCKind.FullBlocking);
        Console.WriteLine($"{name} {allocated} {info.HeapSizeBytes} {info.FragmentedBytes}");
    }

    static void Main(string[] steps)
    {
        foreach (string step in steps)
        {
            switch (step)
            {
                case "churn": Churn(40); break;
                case "keep": Churn(40, keepEvery: 1); break;
                case "idle": IdleThreads(); break;
                case "brief": BriefThreads(); break;
                case "large": LargeObjects(); break;
                case "buffers": Buffers(); break;
                case "pins": Pins(); break;
                case "background": BackgroundGCs(); break;
                case "busy": KeepBusy(); break;
                case "pictures": ForgetPictures(); break;
                case "pause": Mixedtrace.Pause(); break;
                case "resume": Mixedtrace.Resume(); break;
                case "reset": Mixedtrace.Reset(); break;
                case "wait": Console.WriteLine("waiting"); Console.ReadLine(); break;
                default: Report(step); break;
            }
        }
    }
}
