// Leaks boxes and combined delegates, which .NET 10 allocates without telling a profiler.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.CompilerServices;

static class BoxedLeak
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    const int Count = 100_000;
    static readonly List<object> kept = new(3 * Count);
    public static double price = 1;

    [MethodImpl(Apart)]
    static void Reflect(FieldInfo field)
    {
        object value = field.GetValue(null); // @Reflect
        kept.Add(value);
    }

    [MethodImpl(Apart)]
    static void Box(long? number)
    {
        object value = number; // @Box
        kept.Add(value);
    }

    [MethodImpl(Apart)]
    static void Combine(Action first, Action second)
    {
        Action both = first + second; // @Combine
        kept.Add(both);
    }

    static void Main()
    {
        FieldInfo field = typeof(BoxedLeak).GetField(nameof(price));
        for (int made = 0; made < Count; made++)
        {
            Reflect(field);
            Box(made);
            Combine(Console.WriteLine, Console.Clear);
        }
        GC.Collect();
    }
}
