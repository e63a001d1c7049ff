// Prints figures that tracing must not change.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Text;
using System.Threading;
using System.Xml.Linq;

static class Undisturbed
{
    const MethodImplOptions Visible = MethodImplOptions.NoInlining;
    static readonly StringBuilder text = new(100);
    static readonly int[] once = { 0 };
    static object sink;

    // Unoptimised versions of these library methods box their arguments; the precompiled ones do not.
    static long Allocated()
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        for (int i = 0; i < 500; i++)
        {
            text.Clear().Append($"{i} of {int.Parse("500")}");
            double.Parse("1.5");
        }
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    [MethodImpl(Visible)]
    static int Plain(int depth)
    {
        sink = new object();
        return RuntimeHelpers.TryEnsureSufficientExecutionStack() ? Plain(depth + 1) + 1 : 0;
    }

    [MethodImpl(Visible)]
    static int WithLoop(int depth)
    {
        int below = 0;
        foreach (int _ in once)
            if (RuntimeHelpers.TryEnsureSufficientExecutionStack()) below += WithLoop(depth + 1) + 1;
        return below;
    }

    // Copying an element recurses in precompiled code. Unoptimised, it would need more than the thread's stack.
    static int Precompiled()
    {
        var element = new XElement("a");
        for (int i = 0; i < 4000; i++) element = new XElement("a", element);
        return new List<XElement>(new XElement(element).Descendants()).Count;
    }

    static void Main()
    {
        Allocated();
        Console.WriteLine($"allocated {Allocated()}");
        var thread = new Thread(() =>
        {
            Console.WriteLine($"plain {Plain(0)}");
            Console.WriteLine($"with-loop {WithLoop(0)}");
            Console.WriteLine($"precompiled {Precompiled()}");
        }, 1 << 20);
        thread.Start();
        thread.Join();
    }
}
