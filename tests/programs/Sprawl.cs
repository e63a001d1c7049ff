// `Sprawl OBJECTS BITS`: a live list of that many objects, from 2^BITS stacks in turn.
using System;
using System.Runtime.CompilerServices;

class Link
{
    public Link next;
}

static class Sprawl
{
    static Link list;

    // Each adds to the result, so that no call is a tail call.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Left(int path, int bits) => Descend(path, bits) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Right(int path, int bits) => Descend(path, bits) + 2;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Descend(int path, int bits)
    {
        if (bits > 0) return 1 + (path % 2 == 0 ? Left(path / 2, bits - 1) : Right(path / 2, bits - 1));
        list = new Link { next = list };
        return 0;
    }

    static void Main(string[] arguments)
    {
        int objects = int.Parse(arguments[0]), bits = int.Parse(arguments[1]);
        for (int path = 0; path < objects; path++) Descend(path, bits);
        GC.Collect();
        Console.WriteLine("finished");
    }
}
