// Allocates known amounts in patterns that trip up samplers, and keeps some of it through many collections.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

class Tiny { public long Value; }
class Kept { public long A, B, C, D, E, F; }
class Dropped { public long A, B, C, D, E, F; }

static class Sampling
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    static object sink;
    static List<object> kept;

    // An array of n bytes takes n + 24.
    [MethodImpl(Apart)] static void MakeTiny() => sink = new Tiny();
    [MethodImpl(Apart)] static void MakeHuge() => sink = new byte[(1 << 20) - 24];
    [MethodImpl(Apart)] static void MakeMiddling() => sink = new byte[100_000 - 24];
    [MethodImpl(Apart)] static void MakeSmallOfPair() => sink = new byte[1024 - 24];
    [MethodImpl(Apart)] static void MakeLargeOfPair() => sink = new byte[7168 - 24];
    [MethodImpl(Apart)] static void Keep() => kept.Add(new Kept());
    [MethodImpl(Apart)] static void KeepLarge() => kept.Add(new byte[(4 << 20) - 24]);
    [MethodImpl(Apart)] static object Drop() => new Dropped();

    static void Repeat(int times, Action action)
    {
        for (int i = 0; i < times; i++) action();
    }

    static void Exceed()
    {
        try { sink = new byte[1 << 30]; }
        catch (OutOfMemoryException) { Console.WriteLine("out of memory"); }
    }

    static void Sizes()
    {
        Repeat(10_000_000, MakeTiny);
        Repeat(200, MakeHuge);
        Repeat(3000, MakeMiddling);
        Repeat(100_000, () => { MakeSmallOfPair(); MakeLargeOfPair(); });
    }

    // The dropped objects grow old first, so that background collections find them and their memory is reused.
    [MethodImpl(Apart)]
    static void Round()
    {
        var old = new object[200_000];
        for (int i = 0; i < old.Length; i++) old[i] = Drop();
        Repeat(100_000, Keep);
        KeepLarge();
        GC.Collect(0);
        GC.Collect(1);
        GC.KeepAlive(old);
    }

    static void Survival()
    {
        kept = new(1 << 21);
        for (int round = 0; round < 10; round++)
        {
            Round();
            long before = GC.GetGCMemoryInfo(GCKind.Background).Index;
            GC.Collect(2, GCCollectionMode.Forced, blocking: round == 4, compacting: round == 4);
            Repeat(500_000, MakeTiny);
            for (int i = 0; i < 20 && GC.GetGCMemoryInfo(GCKind.Background).Index == before; i++) Thread.Sleep(5);
        }
        GC.Collect();
        Console.WriteLine($"{GC.CollectionCount(2)} {GC.GetGCMemoryInfo(GCKind.Background).Index}");
    }

    static void Main(string[] args)
    {
        if (args[0] == "sizes") Sizes();
        else if (args[0] == "exceed") Exceed();
        else Survival();
    }
}
