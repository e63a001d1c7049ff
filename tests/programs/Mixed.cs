// C# and C calling each other, with blocks of known sizes.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

class InCallback { }

static unsafe class Mixed
{
    static volatile object sink;
    static volatile int calls;

    [DllImport("mixed")] static extern void call_back(delegate* unmanaged<void> callback);
    [DllImport("mixed")] static extern void* make_block(nuint size);
    [DllImport("mixed")] static extern void drop_block(void* block);
    [DllImport("mixed")] static extern void allocate_on_native_thread();

    [UnmanagedCallersOnly]
    static void Callback()
    {
        sink = new InCallback();
        make_block(500_001);
        calls++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)] static void Outer() { call_back(&Callback); calls++; }
    [MethodImpl(MethodImplOptions.NoInlining)] static void Tidy() { for (int i = 0; i < 100; i++) drop_block(make_block(9001)); }
    [MethodImpl(MethodImplOptions.NoInlining)] static void Careless() { for (int i = 0; i < 100; i++) make_block(9001); }

    static void Main()
    {
        // The first call of each function makes the runtime allocate too.
        drop_block(make_block(1));
        Outer();
        Tidy();
        Careless();
        allocate_on_native_thread();
    }
}
