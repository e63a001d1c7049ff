// Each class suspends in one way. Its `Leaf` allocates once it has been resumed, on both heaps.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Channels;
using System.Threading.Tasks;

class Payload { public long First, Second; }

static class Work
{
    static volatile object kept;

    public static bool MakesObjects = true;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Allocate()
    {
        for (int i = 0; i < 8; i++)
        {
            if (MakesObjects) kept = new Payload[8000];
            Marshal.FreeHGlobal(Marshal.AllocHGlobal(300_000));
        }
    }
}

// Completes a task only once its awaiter, and that one's awaiters, have all suspended. They resume inside Complete.
static class Pump
{
    static readonly Queue<TaskCompletionSource> waiting = new();

    public static Task Wait()
    {
        var source = new TaskCompletionSource();
        waiting.Enqueue(source);
        return source.Task;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Complete()
    {
        while (waiting.TryDequeue(out var source)) source.SetResult();
    }
}

static class Tasks
{
    public static async Task Outer()
    {
        await Middle(); // first await
        await Task.Delay(0);
        await Middle(); // second await
    }
    static async Task<int> Middle() => await Leaf(); // middle await
    static async Task<int> Leaf() { await Pump.Wait(); Work.Allocate(); return 1; }
}

static class ValueTasks
{
    public static async Task Outer() => await Middle();
    static async ValueTask Middle() => await Leaf();
    static async ValueTask<(long, Guid)> Leaf() { await Pump.Wait(); Work.Allocate(); return default; }
}

static class Configured
{
    public static async Task Outer() => await Middle().ConfigureAwait(false);
    static async Task Middle() => await Leaf().ConfigureAwait(false);
    static async ValueTask Leaf() { await Pump.Wait().ConfigureAwait(false); Work.Allocate(); }
}

static class All
{
    public static async Task Outer() => await Task.WhenAll(Middle(), Middle());
    static async Task Middle() => await Task.WhenAll(new List<Task<int>> { Leaf(), Leaf() });
    static async Task<int> Leaf() { await Pump.Wait(); Work.Allocate(); return 1; }
}

static class Any
{
    static Task Never() => new TaskCompletionSource().Task;
    public static async Task Outer() => await Task.WhenAny(Middle(), Never(), Never());
    static async Task Middle() => await Task.WhenAny(Never(), Leaf());
    static async Task Leaf() { await Pump.Wait(); Work.Allocate(); }
}

static class Shared
{
    public static async Task Outer() => await Middle().WaitAsync(TimeSpan.FromHours(1));
    static async Task Middle()
    {
        Task leaf = Leaf();
        _ = leaf.ContinueWith(_ => { }, TaskContinuationOptions.ExecuteSynchronously);
        await leaf;
    }
    static async Task Leaf() { await Pump.Wait(); Work.Allocate(); }
}

static class Iterators
{
    public static async Task Outer() { await foreach (int _ in Middle()) { } }
    static async IAsyncEnumerable<int> Middle() { await foreach (int item in Leaf()) yield return item; }
    static async IAsyncEnumerable<int> Leaf()
    {
        for (int i = 0; i < 2; i++) { await Pump.Wait(); Work.Allocate(); yield return i; }
    }
}

static class Channels
{
    public static async Task Outer()
    {
        var channel = Channel.CreateUnbounded<int>(new() { AllowSynchronousContinuations = true });
        _ = Produce(channel.Writer);
        await Middle(channel.Reader);
    }
    static async Task Produce(ChannelWriter<int> writer)
    {
        for (int i = 0; i < 2; i++) { await Pump.Wait(); await writer.WriteAsync(i); }
        writer.Complete();
    }
    static async Task Middle(ChannelReader<int> reader) => await Leaf(reader);
    static async Task Leaf(ChannelReader<int> reader) { await foreach (int _ in reader.ReadAllAsync()) Work.Allocate(); }
}

static class Pooled
{
    public static async Task Outer() => await Middle().AsTask();
    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder))]
    static async ValueTask Middle() => await Leaf();
    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder<>))]
    public static async ValueTask<string> Leaf() { await Pump.Wait(); Work.Allocate(); return ""; }

    // It gets the box that Middle has just given back.
    public static async Task OtherCaller() => await Leaf();
}

static class Generic
{
    public static async Task Outer() => await Middle<string>();
    static async Task<T> Middle<T>() { await Leaf<int>(); return default; }
    static async Task<T> Leaf<T>() { await Pump.Wait(); Work.Allocate(); return default; }
}

static class Handlers
{
    public static async Task Outer() => await Middle();
    static async Task Middle() => await Leaf();
    static async Task Leaf()
    {
        await Pump.Wait();
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException) { Work.Allocate(); }
        finally { Work.Allocate(); }
    }
}

static class Moved
{
    public static async Task Outer() => await Middle();
    static async Task Middle() => await Leaf();
    static async Task Leaf() { await Pump.Wait(); Work.Allocate(); GC.Collect(0); Work.Allocate(); }
}

static class Contexts
{
    class Posting : SynchronizationContext
    {
        public override async void Post(SendOrPostCallback callback, object state) { await Pump.Wait(); callback(state); }
    }
    public static async Task Outer()
    {
        SynchronizationContext.SetSynchronizationContext(new Posting());
        await Middle();
    }
    static async Task Middle() => await Leaf();
    static async Task Leaf() { await Pump.Wait().ConfigureAwait(false); Work.Allocate(); }
}

static class Forgotten
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Start() => GC.KeepAlive(Leaf());
    static async Task Leaf() { await Pump.Wait(); Work.Allocate(); }
}

// These run on the thread pool, where a method can resume before its caller has suspended.
static class Yields
{
    public static async Task Outer() => await Middle();
    static async Task Middle() => await Leaf();
    static async Task Leaf() { await Task.Yield(); Racing.WaitForCallers(); Work.Allocate(); }
}

static class Runs
{
    public static async Task Outer() => await Task.Run(Middle);
    static async Task Middle() => await Task.Run(Leaf);
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Leaf() { Racing.WaitForCallers(); Work.Allocate(); GC.Collect(0); Work.Allocate(); return 1; }
}

static class Racing
{
    public static bool IsFree;
    static volatile bool callersHaveSuspended;

    // Unless the race is free, the leaf waits until this thread has linked the callers. The pool then has one thread,
    // so what runs there has suspended before the leaf starts.
    public static void Run(Func<Task> outer)
    {
        callersHaveSuspended = IsFree;
        Task task = outer();
        callersHaveSuspended = true;
        task.Wait();
    }
    public static void WaitForCallers() => SpinWait.SpinUntil(() => callersHaveSuspended);
}

static class Endless
{
    public static int Left;
    public static async Task Restarts() { await Pump.Wait(); GC.KeepAlive(new Payload()); if (--Left > 0) _ = Restarts(); }
    public static async Task Recurses() { await Pump.Wait(); GC.KeepAlive(new Payload[200]); if (--Left > 0) await Recurses(); }
}

static class Awaits
{
    static async Task EveryWay()
    {
        await Tasks.Outer();
        await ValueTasks.Outer();
        await Configured.Outer();
        await All.Outer();
        await Any.Outer();
        await Shared.Outer();
        await Iterators.Outer();
        await Channels.Outer();
        await Pooled.Outer();
        await Pooled.OtherCaller();
        await Generic.Outer();
        await Handlers.Outer();
        await Moved.Outer();
        await Contexts.Outer();
        Forgotten.Start();
    }

    static void Main(string[] arguments)
    {
        bool pauses = Array.IndexOf(arguments, "pause") >= 0;
        Work.MakesObjects = Array.IndexOf(arguments, "native") < 0;
        Racing.IsFree = Array.IndexOf(arguments, "race") >= 0;
        ThreadPool.SetMinThreads(1, 1);
        if (!Racing.IsFree) ThreadPool.SetMaxThreads(1, 1);
        if (pauses) { Console.WriteLine("ready"); Console.ReadLine(); }
        if (int.TryParse(arguments.Length > 0 ? arguments[0] : "", out int steps))
        {
            foreach (var loop in new Func<Task>[] { Endless.Restarts, Endless.Recurses })
            {
                Endless.Left = steps;
                loop();
                Pump.Complete();
            }
            return;
        }
        for (int round = 0; round < 10; round++)
        {
            Task all = EveryWay();
            Pump.Complete();
            if (!all.IsCompletedSuccessfully) throw new InvalidOperationException("a method was not resumed");
            Racing.Run(Yields.Outer);
            Racing.Run(Runs.Outer);
        }
        if (pauses) { Console.WriteLine("done"); Console.ReadLine(); }
    }
}
