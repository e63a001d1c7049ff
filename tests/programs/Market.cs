// Has something for every view and selector: two threads, a label, two snapshots, leaks and garbage on each heap.
// Its names are those of the manual's examples. With `wait`, it waits for a line before and after its work.
using System;
using System.Collections.Generic;
using System.IO.MemoryMappedFiles;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Shop;

class Order
{
    public Order Previous;
    public byte[] Receipt = new byte[40_000 - 24];
}

static class Cart
{
    static Order last;

    [MethodImpl(NoInlining)] public static void Add() => last = new Order { Previous = last };
}

static class Checkout
{
    static char[] page;

    [MethodImpl(NoInlining)]
    public static void Pay()
    {
        Cart.Add();
        page = new char[30_000];
        Marshal.FreeHGlobal(Marshal.AllocHGlobal(50_000));
    }
}

static class Catalog
{
    static readonly Queue<IntPtr> pictures = new();
    static readonly Queue<long[]> prices = new();
    static MemoryMappedViewAccessor index;

    [MethodImpl(NoInlining)]
    public static void Load()
    {
        pictures.Enqueue(Marshal.AllocHGlobal(70_000));
        prices.Enqueue(new long[12_000]);
    }

    [MethodImpl(NoInlining)]
    public static void Evict()
    {
        Marshal.FreeHGlobal(pictures.Dequeue());
        prices.Dequeue();
    }

    [MethodImpl(NoInlining)]
    public static void MapIndex()
    {
        index = MemoryMappedFile.CreateNew(null, 1 << 20).CreateViewAccessor();
        index.Write(0, 1);
    }
}

static class Parser
{
    [MethodImpl(NoInlining)] public static bool IsBlank(string text) => text.Length == 0;
}

static class Program
{
    const int Rounds = 50;

    static void Repeat(Action action)
    {
        for (int round = 0; round < Rounds; round++)
        {
            action();
            Thread.Sleep(2);
        }
    }

    [MethodImpl(NoInlining)]
    static void Work()
    {
        var loader = new Thread(() => Repeat(Catalog.Load)) { Name = "loader" };
        loader.Start();
        Repeat(Checkout.Pay);
        loader.Join();
        Mixedtrace.Snapshot("warm");

        Mixedtrace.SetLabel("sale");
        Repeat(Checkout.Pay);
        Mixedtrace.SetLabel(null);
        Catalog.MapIndex();
        for (int round = 0; round < Rounds / 2; round++) Catalog.Evict();
        Mixedtrace.Snapshot("loaded");
        Repeat(Checkout.Pay);
    }

    static void WaitAfterSaying(string word)
    {
        Console.WriteLine(word);
        Console.ReadLine();
    }

    static void Main(string[] args)
    {
        bool waits = Array.IndexOf(args, "wait") >= 0;
        if (waits) WaitAfterSaying("ready");
        Parser.IsBlank("");
        Work();
        if (waits) WaitAfterSaying("done");
    }
}
