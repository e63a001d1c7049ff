// A service whose cache of short prices fills its whole heap. docs/walkthroughs.md finds out why.
using System;
using System.Collections.Generic;
using System.Text;
using System.Threading;

namespace Quotes;

record Quote(ReadOnlyMemory<byte> Price);

static class Supplier
{
    public static Quote Fetch(int product)
    {
        var response = new byte[20_000];
        int length = Encoding.UTF8.GetBytes($"{product % 100}.99", response);
        // The fault: a slice keeps the whole array alive. `ToArray()` would copy just the price.
        return new Quote(response.AsMemory(0, length));
    }
}

static class Cache
{
    public const int Capacity = 10_000;
    static readonly Queue<Quote> recent = new();

    public static void Add(Quote quote)
    {
        if (recent.Count == Capacity)
            recent.Dequeue();
        recent.Enqueue(quote);
    }
}

static class Program
{
    static void Main()
    {
        // The first requests come without a pause, so that nobody has to wait for the heap to fill.
        for (int request = 1; ; request++)
        {
            Cache.Add(Supplier.Fetch(request));
            if (request == Cache.Capacity)
                Console.WriteLine("The cache is full.");
            if (request > Cache.Capacity)
                Thread.Sleep(2);
        }
    }
}
