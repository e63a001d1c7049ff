// What is special where pointers have 32 bits: alignment, arguments that take two registers, and large totals.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

class Wide { public long Number; }
class Small { public int Number; }
struct Pair { public double Left, Right; }

static class Narrow
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    const int Rounds = 300_000, KeptEvery = 4;
    static readonly List<object> Kept = new List<object>(Rounds / 3);
    static object sink;

    static void Main()
    {
        Count("Huge", Huge);
        Count("AmongOthers", AmongOthers);
        Count("Alone", Alone);
        for (int call = 0; call < 100; call++) Compute(call);
        Console.WriteLine($"Computed {Compute(7)}");
    }

    static void Count(string name, Action action)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        action();
        long bytes = GC.GetAllocatedBytesForCurrentThread() - before;
        Console.WriteLine($"{name} {bytes}");
    }

    // Random order, so that no sampling step can lock on to one class.
    [MethodImpl(Apart)]
    static void AmongOthers()
    {
        uint random = 1;
        for (int round = 0; round < 4 * Rounds; round++)
        {
            random = random * 1664525 + 1013904223;
            switch ((random >> 16) % 4)
            {
                case 0: sink = new Wide(); if (round % KeptEvery == 0) Kept.Add(sink); break;
                case 1: sink = new long[2]; break;
                case 2: sink = (double)round; break;
                default: sink = new Small(); break;
            }
        }
    }

    // A box of 16 bytes leaves the next address right for the next one.
    [MethodImpl(Apart)]
    static void Alone()
    {
        for (int round = 0; round < 2 * Rounds; round++) sink = (double)round;
    }

    [MethodImpl(Apart)]
    static void Huge()
    {
        for (int round = 0; round < 540; round++) sink = GC.AllocateUninitializedArray<byte>(8_000_000);
    }

    static double Compute(int seed)
    {
        Pair pair = Swap(new Pair { Left = seed, Right = 0.25 }, 3f);
        long wide = Mix(seed, 0x1_0000_0003L, 0x7_0000_0000L);
        return Sum(pair.Left, 1.5f, pair.Right, wide, 2, 3, 4, 5, 6, 7) + Halve(seed);
    }

    [MethodImpl(Apart)]
    static Pair Swap(Pair pair, float scale) => new Pair { Left = pair.Right * scale, Right = pair.Left };

    [MethodImpl(Apart)]
    static long Mix(int small, long first, long second) => first * small + second;

    [MethodImpl(Apart)]
    static float Halve(float value) => value / 2;

    [MethodImpl(Apart)]
    static double Sum(double a, float b, double c, long d, double e, double f, double g, double h, double i, double j) =>
        a + 2 * b + 3 * c + d + 5 * e + 7 * f + 11 * g + 13 * h + 17 * i + 19 * j;
}
