// Allocates through a native function that has no unwind table.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Untabled
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static unsafe void Call(string library)
    {
        nint function = NativeLibrary.GetExport(NativeLibrary.Load(library), "allocate_without_tables");
        ((delegate* unmanaged<int, void>)function)(7_000_000);
    }

    static void Main(string[] args) => Call(args[0]);
}
