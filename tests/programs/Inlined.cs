// Small methods that the JIT inlines, each of which allocates in its own way. Comments mark the lines.
using System;
using System.Collections.Generic;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

class Order { public long Number; }
class Parcel { public long Weight; }
class Basket {
    public Parcel Parcel;
    public Basket() { Parcel = new Parcel(); }  // @Basket
}

static class Small {
    public static object Sink;

    public static Order Returned() => new Order();  // @Returned
    public static short[] ReturnedArray(int length) => new short[length];  // @ReturnedArray
    public static void Boxed(double value) { Sink = value; }  // @Boxed
    public static object Outer() => Inner();  // @Outer
    static object Inner() => new float[3];  // @Inner
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static void TwoStatements() {
        Sink = new long[2];  // @first statement
        Sink = new uint[2];  // @second statement
    }
    public static void Repeated(int length) { Sink = new sbyte[length]; }  // @Repeated
    public static void Keep(object argument) { Sink = argument; }
    public static void Calls() { Sink = Large.Allocate(); }  // @Calls
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static void Grows(List<decimal> list) { list.Add(1); }  // @Grows
    public static void Shared<T>() { Sink = new T[1]; }  // @Shared
    public static IntPtr Native() => malloc((IntPtr)4321);

    [DllImport("libc")] static extern IntPtr malloc(IntPtr size);
}

static class Large {
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static object Allocate() => new ushort[5];  // @Allocate

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static object EndsInATailCall() => AllocateToo();  // @EndsInATailCall

    [MethodImpl(MethodImplOptions.NoInlining)]
    static object AllocateToo() => new ulong[5];  // @AllocateToo
}

class Loaf { }
interface ISupplier { object Supply(); }
class Bakery : ISupplier {
    [MethodImpl(MethodImplOptions.NoInlining)]
    public object Supply() => Bake();

    [MethodImpl(MethodImplOptions.NoInlining)]
    object Bake() => new Loaf();
}

static class Inlined {
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Restock(ISupplier supplier) { Small.Sink = supplier.Supply(); }

    static string greeting = "Hello, ";

    // One statement makes two strings, and the JIT inlines the makers of both.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Greet(int number) { Small.Sink = greeting + $"number {number}"; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Round(int number) {
        Small.Sink = Small.Returned();  // @calls Returned
        Small.Sink = Small.ReturnedArray(number % 3 + 1);  // @calls ReturnedArray
        Small.Boxed(number);  // @calls Boxed
        Small.Sink = Small.Outer();  // @calls Outer
        Small.TwoStatements();  // @calls TwoStatements
        Small.Repeated(1);  // @calls Repeated first
        Small.Repeated(1000);  // @calls Repeated again
        Small.Keep(new bool[number % 3 + 1]);  // @allocates an argument
        Small.Calls();  // @calls Calls
        var list = new List<decimal>();
        Small.Keep(list);
        Small.Grows(list);  // @calls Grows
        Small.Sink = new Basket();  // @makes a Basket
        Small.Shared<Order>();  // @calls Shared
        Small.Sink = Large.EndsInATailCall();  // @calls EndsInATailCall
        Small.Native();
    }

    static void Main(string[] arguments) {
        if (arguments.Length > 1) {
            ProfileOptimization.SetProfileRoot(arguments[1]);
            ProfileOptimization.StartProfile("start-up");
        }
        var supplier = new Bakery();
        for (int number = 0; number < int.Parse(arguments[0]); number++) {
            Round(number);
            Restock(supplier);
            Greet(number);
        }
        Console.WriteLine(Environment.GetEnvironmentVariable("DOTNET_RichDebugInfo") ?? "not set");
    }
}
