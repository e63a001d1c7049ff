// usage: ManyStacks STACKS ROUNDS
// Four times a second, each of STACKS distinct stacks replaces its object, and one in a hundred leaks it.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

static class ManyStacks
{
    static byte[][] held;
    static readonly List<byte[]> leaked = new();

    // The digits of `way`, in base three, choose the methods.
    [MethodImpl(NoInlining)]
    static int Step(int way, int slot) => (way % 3) switch
    {
        _ when way == 0 => Allocate(slot) + 1,
        0 => Parse(way / 3, slot) + 1,
        1 => Bind(way / 3, slot) + 1,
        _ => Emit(way / 3, slot) + 1,
    };

    [MethodImpl(NoInlining)] static int Parse(int way, int slot) => Step(way, slot) + 1;
    [MethodImpl(NoInlining)] static int Bind(int way, int slot) => Step(way, slot) + 1;
    [MethodImpl(NoInlining)] static int Emit(int way, int slot) => Step(way, slot) + 1;

    [MethodImpl(NoInlining)]
    static int Allocate(int slot)
    {
        held[slot] = new byte[100 + slot % 400];
        if (slot % 100 == 0) leaked.Add(held[slot]);
        return 0;
    }

    static void Main(string[] args)
    {
        held = new byte[int.Parse(args[0])][];
        var clock = Stopwatch.StartNew();
        for (int round = 1; round <= int.Parse(args[1]); round++)
        {
            for (int slot = 0; slot < held.Length; slot++) Step(slot, slot);
            if (round % 4 == 0) GC.Collect();
            if (round == 1) Console.WriteLine("ready");
            Thread.Sleep((int)Math.Max(round * 250 - clock.ElapsedMilliseconds, 0));
        }
    }
}
