// Ways in which methods come to have hooks, or leave their entries behind. The first argument picks one.
using System;
using System.Runtime.CompilerServices;

public static unsafe class Hooked
{
    const MethodImplOptions Visible = MethodImplOptions.NoInlining;
    static readonly Random random = new(1);
    static object sink;
    static long frameSize;

    [MethodImpl(Visible)]
    static int Loop(int depth)
    {
        if (depth > 0) return Loop(depth - 1) + 1;
        for (int i = 0; i < 20_000; i++) sink = new object();
        return 0;
    }

    [MethodImpl(Visible)]
    static int Recurse(int depth, byte* above)
    {
        byte here;
        frameSize = above - &here;
        long twice = depth + depth, fourfold = twice + twice, eightfold = fourfold + fourfold;
        if (eightfold + eightfold > 0) return Recurse(depth - 1, &here) + 1;
        sink = new object();
        return 0;
    }

    // Goes on until the method has been optimised, which takes its local variables off the stack.
    static void RecurseUntilRecompiled()
    {
        Recurse(400, null);
        for (long first = frameSize; frameSize == first;) Recurse(400, null);
        Recurse(400, null);
    }

    [MethodImpl(Visible)]
    public static int Next(int depth)
    {
        sink = new object();
        if (depth == 0) return random.Next(3) == 0 ? throw new InvalidOperationException() : 0;
        return 1 + random.Next(6) switch
        {
            0 => Catch(depth - 1),
            1 => Reflect(depth - 1),
            2 or 3 => Twice(depth - 1),
            _ => Next(depth - 1),
        };
    }

    [MethodImpl(Visible)]
    static int Twice(int depth)
    {
        try { for (int i = 0; i < 2; i++) Next(depth); }
        finally { sink = new object(); }
        return 0;
    }

    [MethodImpl(Visible)]
    static int Catch(int depth)
    {
        try { Next(depth); }
        catch (Exception) when ((sink = new object()) != null) { sink = new object(); }
        return Next(depth) + 1;
    }

    // The runtime's own code catches this exception, and throws another.
    [MethodImpl(Visible)]
    static int Reflect(int depth) => (int)typeof(Hooked).GetMethod(nameof(Next)).Invoke(null, new object[] { depth });

    static void Main(string[] args)
    {
        if (args[0] == "loop") Loop(3);
        if (args[0] == "recursion") RecurseUntilRecompiled();
        if (args[0] == "exceptions") Throw(400);
    }

    static void Throw(int rounds)
    {
        for (int i = 0; i < rounds; i++) try { Next(6); } catch (Exception) { }
    }
}
