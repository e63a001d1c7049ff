// Each "@name" comment marks a line that tests/test_lines.py looks for.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading.Tasks;

class Plain { }
class Second { }
class Early { }
class Late { }
class InLambda { }
class InIterator { }
class InLoop { }
class Twice { }
class Hot { }
class Box<T> { }
struct First { }
struct Middle { }
struct Last { }

static class Lines
{
    static readonly object[] kept = new object[1 << 20];
    static int count;
    static Action lambda;

    [DllImport("lines")]
    static extern IntPtr leak(int size);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Keep(object item) => kept[count++ % kept.Length] = item;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Straight()
    {
        Keep(null);
        Keep(new Plain()); // @Plain
        Keep(null);
        Keep(new Second()); // @Second
        Keep(new long[10_000]); // @small
        Keep(new long[100_000]); // @large
        Keep(new Twice()); // @Twice
        Keep(null);
        Keep(new Twice()); // @Twice
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Native()
    {
        Keep(null);
        leak(30_000); // @little
        Keep(null);
        leak(300_000); // @much
        Keep(null);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static async Task Load()
    {
        Keep(null);
        Keep(new Early()); // @Early
        await Task.Yield();
        Keep(null);
        Keep(new Late()); // @Late
    }

    static IEnumerable<object> Items()
    {
        yield return null;
        yield return new InIterator(); // @InIterator
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Generic<T>()
    {
        Keep(null);
        Keep(new Box<T>()); // @Box
    }

    // Runs long enough to be replaced by optimised code in the middle of its loop.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Loop()
    {
        for (int i = 0; i < 200_000; i++)
        {
            Keep(null);
            Keep(new InLoop()); // @InLoop
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static void Optimised()
    {
        Keep(null);
        Keep(new Hot()); // @Hot
        Keep(null);
    }

    // The optimiser runs these statements together.
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static void Unmapped()
    {
        var first = new First[100]; // @First
        var middle = new Middle[100]; // @Middle
        var last = new Last[100]; // @Last
        Keep(first);
        Keep(middle);
        Keep(last);
    }

    static void Main()
    {
        Loop();
        Straight(); // @Straight
        Native(); // @Native
        Load().Wait(); // @Load
        lambda = () =>
        {
            Keep(null);
            Keep(new InLambda()); // @InLambda
        };
        lambda(); // @lambda
        foreach (object item in Items()) Keep(item);
        Generic<string>();
        Optimised();
        Unmapped();
        Keep(null);
    }
}
