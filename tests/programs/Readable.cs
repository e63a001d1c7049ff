// Allocates one Mark<N> from each kind of method that the compiler rewrites.
using System;
using System.Collections.Generic;
using System.Threading.Tasks;

class Mark<T> { }

class Readable : IDisposable
{
    static object sink;

    Readable() => sink = new Mark<byte>();
    object Property => new Mark<short>();
    void IDisposable.Dispose() => sink = new Mark<int>();

    static async Task Load<T>()
    {
        sink = new Mark<long>();
        await Task.Yield();
        sink = new Mark<float>();
    }

    static IEnumerable<object> Items()
    {
        yield return new Mark<double>();
    }

    static async Task Main()
    {
        using var readable = new Readable();
        sink = readable.Property;
        foreach (var item in Items())
            sink = item;
        Local();
        Func<Task> lambda = async () =>
        {
            sink = new Mark<char>();
            await Task.CompletedTask;
        };
        await lambda();
        await Load<int>();

        static void Local() => sink = new Mark<bool>();
    }
}
