// A cache inside a singleton, duplicate strings and suspended async methods, at two snapshots.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading.Tasks;

namespace Shop;

record Row(string Id, string Category, byte[] Flags);

class PriceCache {
    class State { public readonly Dictionary<int, Row> Rows = new(); }

    readonly State state = new();
    public readonly List<string> Log = new();

    public void Add(int count) {
        for (int i = 0; i < count; i++) {
            int id = state.Rows.Count;
            state.Rows[id] = new Row($"{id:D8}", $"category number {id % 8}", new byte[40]);
        }
    }
}

class Container { public readonly Dictionary<Type, object> Singletons = new(); }

static class Requests {
    static readonly List<TaskCompletionSource<int>> unanswered = new();
    public static readonly List<Task> Finished = new();

    static async Task<int> Fetch() {
        var answer = new TaskCompletionSource<int>();
        unanswered.Add(answer);
        return await answer.Task;
    }

    static async ValueTask<int> Load() => await Fetch().ConfigureAwait(false);
    public static async Task Handle() => await Load();

    public static async Task Gather(int count) {
        var tasks = new Task[count];
        for (int i = 0; i < count; i++) tasks[i] = Fetch();
        await Task.WhenAll(tasks);
    }

    public static async Task Impatient() => await Task.WhenAny(Fetch().WaitAsync(TimeSpan.FromDays(1)), Task.Delay(-1));
    public static async Task<int> Descend(int depth) => depth == 0 ? await Fetch() : await Descend(depth - 1);

    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder<>))]
    static async ValueTask<int> Pooled(Task<int> answer) => await answer;
    public static async Task Thrifty() => await Pooled(Fetch());
    public static async Task Converted() => await Pooled(Fetch()).AsTask();

    // Leaves a box in the pool.
    public static void Recycle() {
        var answer = new TaskCompletionSource<int>();
        Task<int> result = Pooled(answer.Task).AsTask();
        answer.SetResult(0);
        result.Wait();
    }

    static async IAsyncEnumerable<int> Pages(Task<int> first) { yield return await first; }
    public static async Task Browse() { await foreach (int _ in Pages(Fetch())) { } }

    // Its iterator has been suspended once, and now stands at its `yield`, where it awaits nothing.
    public static async Task Linger(Task<int> first) { await foreach (int _ in Pages(first)) await Fetch(); }

    public static async Task Hoard() {
        var kept = new long[2500];
        await Fetch();
        GC.KeepAlive(kept);
    }

    public static async Task Brief() => await Task.Delay(1);
}

static class Holders {
    [DllImport("mixedtrace")] static extern int mixedtrace_snapshot(string name);

    static readonly Container services = new();
    static readonly List<byte[]> buffers = new();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Start() {
        var cache = new PriceCache();
        services.Singletons[typeof(PriceCache)] = cache;
        cache.Add(10_000);
        for (int i = 0; i < 1000; i++) cache.Log.Add(new string('x', 100));
        for (int i = 0; i < 20; i++) buffers.Add(new byte[11_000 + 8 * i]);

        for (int i = 0; i < 300; i++) _ = Requests.Handle();
        _ = Requests.Gather(200);
        for (int i = 0; i < 100; i++) _ = Requests.Impatient();
        for (int i = 0; i < 6; i++) _ = Requests.Thrifty();
        for (int i = 0; i < 5; i++) _ = Requests.Converted();
        Requests.Recycle();
        for (int i = 0; i < 4; i++) _ = Requests.Browse();
        for (int i = 0; i < 3; i++) _ = Requests.Hoard();
        var first = new TaskCompletionSource<int>();
        _ = Requests.Linger(first.Task);
        first.SetResult(0);
        for (int i = 0; i < 2; i++) _ = Requests.Descend(49);
        for (int i = 0; i < 500; i++) Requests.Finished.Add(Requests.Brief());
        Task.WaitAll(Requests.Finished.ToArray());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Grow() {
        ((PriceCache)services.Singletons[typeof(PriceCache)]).Add(5000);
        buffers.Clear();
    }

    // With "wait", each stage is left for a snapshot from outside.
    static void Main(string[] arguments) {
        void Reach(string stage) {
            if (arguments.Length == 0) {
                mixedtrace_snapshot(stage);
                return;
            }
            Console.WriteLine(stage);
            Console.ReadLine();
        }

        Start();
        Reach("before");
        Grow();
        Reach("after");
    }
}
