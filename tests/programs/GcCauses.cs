// Causes GCs in the ways that its arguments name, and prints the runtime's own figures for them.
using System;
using System.Buffers;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Text;

class GcCauses
{
    const int Rounds = 400, WindowLength = 30_000;
    static object sink;
    static string text = "";
    static readonly StringBuilder builder = new();
    static readonly Queue<byte[]> window = new(WindowLength + 1);
    static readonly List<object> kept = new(1000);

    static void Main(string[] words)
    {
        bool Has(string word) => Array.IndexOf(words, word) >= 0;
        if (Has("wait"))
        {
            Console.WriteLine("ready");
            Console.ReadLine();
        }
        if (Has("place"))
        {
            Place();
            return;
        }
        for (int round = 0; round < Rounds; round++)
        {
            if (Has("large")) Render();
            if (Has("pooled")) RenderWithPool();
            if (Has("rented")) sink = ArrayPool<byte>.Shared.Rent(400_000);
            if (Has("joined")) text += new string('a', 2000);
            if (Has("built")) builder.Append('a', 2000);
            if (Has("window")) Slide(reuses: false);
            if (Has("reused")) Slide(reuses: true);
            if (Has("induce") && round % 40 == 0) Tidy();
            if (Has("tokens")) Tokenize();
        }
        PrintFigures();
        if (Has("wait")) Console.ReadLine();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Render() => sink = new byte[400_000];

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RenderWithPool() => ArrayPool<byte>.Shared.Return(ArrayPool<byte>.Shared.Rent(400_000));

    // Each buffer lives long enough to be promoted.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Slide(bool reuses)
    {
        for (int step = 0; step < 500; step++)
        {
            byte[] oldest = window.Count == WindowLength ? window.Dequeue() : null;
            window.Enqueue(reuses && oldest != null ? oldest : new byte[296]);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Tidy() => GC.Collect();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Tokenize()
    {
        for (int token = 0; token < 400; token++) sink = new char[600];
    }

    // Leaves ten objects of each kind in a known generation.
    static void Place()
    {
        Ten(KeepInGen2);
        Ten(DieInGen2);
        GC.Collect();
        GC.Collect();
        kept.RemoveRange(10, 10);
        Ten(DieInGen1);
        GC.Collect(1);
        kept.RemoveRange(10, 10);
        Ten(KeepInGen1);
        GC.Collect();
        Ten(KeepInGen0);
        Ten(KeepBelowThreshold);
        Ten(KeepAboveThreshold);
        Ten(KeepPinned);
        Ten(KeepLargePinned);
        Ten(KeepBoxed);
        Console.WriteLine($"placed {GC.GetGeneration(kept[0])}{GC.GetGeneration(kept[10])}{GC.GetGeneration(kept[20])}");
    }

    static void Ten(Action keep)
    {
        for (int count = 0; count < 10; count++) keep();
    }

    static void KeepInGen2() => kept.Add(new byte[1000]);
    static void DieInGen2() => kept.Add(new byte[1000]);
    static void DieInGen1() => kept.Add(new byte[1000]);
    static void KeepInGen1() => kept.Add(new byte[1000]);
    static void KeepInGen0() => kept.Add(new byte[1000]);
    static void KeepBelowThreshold() => kept.Add(new byte[70_000]);
    static void KeepAboveThreshold() => kept.Add(new byte[90_000]);
    static void KeepPinned() => kept.Add(GC.AllocateArray<byte>(1000, pinned: true));
    static void KeepLargePinned() => kept.Add(GC.AllocateArray<byte>(200_000, pinned: true));
    static void KeepBoxed() => kept.Add(TimeSpan.FromTicks(kept.Count));

    static void PrintFigures()
    {
        // .NET 6 has the method, but its reference assembly does not.
        var totalPause = typeof(GC).GetMethod("GetTotalPauseDuration").CreateDelegate<Func<TimeSpan>>();
        // This waits for a background GC, and no other GC follows so soon.
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        GCMemoryInfo last = GC.GetGCMemoryInfo();
        Console.WriteLine($"count {GC.CollectionCount(0)}\ngen2 {GC.CollectionCount(2)}");
        Console.WriteLine($"pause {totalPause().Ticks / 10}\nlast_pause {last.PauseDurations[0].Ticks / 10}");
        Console.WriteLine($"last_size {last.HeapSizeBytes}\nlast_loh {last.GenerationInfo[3].SizeAfterBytes}");
    }
}
