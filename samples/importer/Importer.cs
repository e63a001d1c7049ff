// Frees nearly all that it allocates, yet stays large. docs/walkthroughs.md finds out why.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

namespace Importer;

static unsafe class Program
{
    const int RowBytes = 1000;
    static readonly List<IntPtr> index = new();

    [DllImport("libc")]
    static extern int malloc_trim(nint padding);

    static IntPtr ReadRow()
    {
        IntPtr row = Marshal.AllocHGlobal(RowBytes);
        new Span<byte>((void*)row, RowBytes).Fill((byte)'x');
        return row;
    }

    // One row in a thousand stays. Those few lie all over the heap, so that it cannot shrink.
    static void Import(int count)
    {
        var rows = new IntPtr[count];
        for (int number = 0; number < count; number++)
            rows[number] = ReadRow();
        for (int number = 0; number < count; number++)
        {
            if (number % 1000 == 999)
                index.Add(rows[number]);
            else
                Marshal.FreeHGlobal(rows[number]);
        }
    }

    static void Main(string[] arguments)
    {
        Import(200_000);
        if (Array.IndexOf(arguments, "--trim") >= 0)
            malloc_trim(0);
        Console.WriteLine($"Indexed {index.Count} rows.");
    }
}
