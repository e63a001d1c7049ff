// Methods of every shape that run and allocate nothing, beside some that allocate.
using System;
using System.Collections.Generic;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Gated;

class NeverMade { }

static class Cache<T>
{
    public static object Kept;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Fill() => Kept = new T[1_000_000];

    public static class Stats<U>
    {
        public static int Count<V>(int x) => x + 1;
    }
}

static class Program
{
    static int Total { get; set; }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static int Inlined(int x) => x * 3;

    static int Quiet(int x)
    {
        static int Local(int y) => y - 1;
        return Local(x) + Cache<int>.Stats<long>.Count<byte>(x);
    }

    static void Idle() => Total++;

    static void Main()
    {
        Cache<int>.Fill();
        for (int i = 0; i < 1000; i++) Total += Inlined(i) + Quiet(i);
        // Precompiled, and in an assembly that allocates nothing at all.
        Total += (int)Complex.Abs(new Complex(Total, 1));
        var idler = new Thread(Idle) { Name = "idler" };
        idler.Start();
        idler.Join();
    }
}
