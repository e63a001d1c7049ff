// Runs each way to allocate in CatalogueWays.cs, and prints the bytes that the runtime counted for it.
// The argument is how many bytes each way should allocate in each phase. It waits for a line before and after.
using System;
using System.Linq;
using System.Reflection;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Threading;

static class Catalogue
{
    record Way(string Name, Action Run, long Bytes);

    static void Main(string[] arguments)
    {
        long bytes = long.Parse(arguments[0]);
        Way[] ways = WaysOf(typeof(Ways), bytes).Concat(WaysOf(typeof(SlowWays), bytes / 16)).ToArray();
        Pause("ready");
        First(ways);
        Cold(ways);
        TierUp(ways);
        Hot(ways);
        Pause("done");
    }

    static void Pause(string message)
    {
        Console.WriteLine(message);
        Console.ReadLine();
    }

    static Way[] WaysOf(Type type, long bytes) =>
        type.GetMethods(BindingFlags.Public | BindingFlags.Static)
            .Select(method => new Way($"{type.Name}.{method.Name}", method.CreateDelegate<Action>(), bytes))
            .ToArray();

    // Each phase is a frame that the tests look for. Its loop keeps the JIT from making a tail call of it.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void First(Way[] ways)
    {
        foreach (Way way in ways) Print("First", way, Measure(way, 1));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Cold(Way[] ways)
    {
        foreach (Way way in ways) Print("Cold", way, Measure(way, way.Bytes));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Hot(Way[] ways)
    {
        foreach (Way way in ways) Print("Hot", way, Measure(way, way.Bytes));
    }

    // Without optimisation, a way is never inlined here, and so keeps a frame of its own.
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static long Measure(Way way, long bytes)
    {
        const int callsPerBatch = 8, smallestObject = 12;
        long start = GC.GetAllocatedBytesForCurrentThread(), allocated = 0;
        for (long calls = 0; allocated < bytes && calls * smallestObject < bytes; calls += callsPerBatch)
        {
            for (int call = 0; call < callsPerBatch; call++) way.Run();
            allocated = GC.GetAllocatedBytesForCurrentThread() - start;
        }
        return allocated;
    }

    static void Print(string phase, Way way, long bytes) => Console.WriteLine($"{phase} {way.Name} {bytes}");

    // Calls every way past the threshold of each tier, and lets the background compiler finish in between.
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void TierUp(Way[] ways)
    {
        const int tiers = 3, callsToPromote = 35, tieringDelay = 120;
        for (int tier = 0; tier < tiers; tier++)
        {
            foreach (Way way in ways)
                for (int call = 0; call < callsToPromote; call++) way.Run();
            for (long compiled = -1; compiled != (compiled = JitInfo.GetCompiledMethodCount());)
                Thread.Sleep(tieringDelay);
        }
    }
}
