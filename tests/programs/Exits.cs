// Ends with status 7, in a state that one more GC would disturb. The first argument picks the state.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

class Finalizable
{
    public static Action OnFinalize;

    ~Finalizable() => OnFinalize();
}

class Early { }

class Late { long a, b, c, d, e, f; }

static class Exits
{
    static readonly List<object> kept = new();
    static readonly object gate = new();
    static readonly SemaphoreSlim ticks = new(0);
    static bool isBlocking;

    // The runtime cannot suspend a thread that is inside this call.
    [DllImport("libc"), SuppressGCTransition] static extern int pause();

    // Another thread's stack holds no stale reference once that thread has ended.
    static void Abandon(Action make)
    {
        var thread = new Thread(() => make());
        thread.Start();
        thread.Join();
    }

    static void AbandonFinalizable(Action onFinalize)
    {
        Finalizable.OnFinalize = onFinalize;
        Abandon(() => new Finalizable());
    }

    static void AtExit(Action handler) => AppDomain.CurrentDomain.ProcessExit += (_, _) => handler();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Keep<T>(int count) where T : new()
    {
        while (count-- > 0) kept.Add(new T());
    }

    static void SayAndWait(string text)
    {
        Console.WriteLine(text);
        Console.ReadLine();
    }

    static int Main(string[] arguments)
    {
        Keep<Early>(1000);
        switch (arguments[0])
        {
            case "finalizer-prints":
                AbandonFinalizable(() => Console.WriteLine("finalized"));
                AtExit(() => Thread.Sleep(100));
                break;
            case "finalizer-throws":
                AbandonFinalizable(() => throw new InvalidOperationException());
                break;
            case "finalizer-needs-lock":
                AbandonFinalizable(() => Monitor.Enter(gate));
                Monitor.Enter(gate);
                Environment.Exit(7);
                break;
            case "unobserved-task":
                TaskScheduler.UnobservedTaskException += (_, _) => Console.WriteLine("unobserved");
                Abandon(() => Task.FromException(new InvalidOperationException()));
                break;
            case "handler-ends-region":
                GC.TryStartNoGCRegion(10_000_000);
                AtExit(() => { GC.EndNoGCRegion(); Console.WriteLine("region ended"); });
                break;
            case "handler-reads-weak-reference":
                WeakReference weak = null;
                Abandon(() => weak = new WeakReference(new object()));
                AtExit(() => Console.WriteLine($"alive: {weak.IsAlive}"));
                break;
            case "handler-needs-timer":
                Abandon(() => new Timer(_ => ticks.Release(), null, 300, 10));
                AtExit(() => Console.WriteLine($"ticking: {ticks.Wait(20_000)}"));
                break;
            case "handler-collects":
                AtExit(() =>
                {
                    kept.RemoveRange(0, 400);
                    for (int generation = 0; generation <= 2; generation++)
                    {
                        Keep<Late>(100_000);
                        GC.Collect(generation, GCCollectionMode.Forced, blocking: generation < 2);
                    }
                });
                break;
            case "in-region":
                GC.TryStartNoGCRegion(10_000_000);
                SayAndWait("ready");
                GC.EndNoGCRegion();
                break;
            case "never-suspends":
                new Thread(() => { Volatile.Write(ref isBlocking, true); for (;;) pause(); }) { IsBackground = true }.Start();
                while (!Volatile.Read(ref isBlocking)) Thread.Sleep(10);
                Thread.Sleep(200);
                break;
            case "cancels-ctrl-c":
                var cancelled = new ManualResetEventSlim();
                Console.CancelKeyPress += (_, pressed) => { pressed.Cancel = true; cancelled.Set(); };
                Console.WriteLine("ready");
                cancelled.Wait();
                Keep<Late>(300_000);
                break;
        }
        Console.WriteLine("end");
        return 7;
    }
}
