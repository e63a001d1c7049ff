// The usual ways to leak in .NET, side by side. With the argument `cured`, each has the change that its finding
// advises.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Channels;
using static System.Runtime.CompilerServices.MethodImplOptions;

sealed class Screen
{
    readonly byte[] pixels = new byte[4000];
    public void Redraw() => pixels[0]++;
}

static class Habits
{
    static event Action Changed;
    static readonly CancellationTokenSource shutdown = new();
    static readonly List<object> log = new();
    static Channel<byte[]> jobs;
    static bool cured;

    [DllImport("mixedtrace")] static extern int mixedtrace_snapshot(string name);

    [MethodImpl(NoInlining)]
    static void Subscribe()
    {
        var screen = new Screen();
        Changed += screen.Redraw;
        if (cured)
            Changed -= screen.Redraw;
    }

    [MethodImpl(NoInlining)]
    static void StartHeartbeat()
    {
        var buffer = new byte[4000];
        var timer = new System.Timers.Timer(1e9) { Enabled = true };
        timer.Elapsed += (_, _) => buffer[0]++;
        if (cured)
            timer.Dispose();
    }

    [MethodImpl(NoInlining)]
    static void Register()
    {
        var registration = shutdown.Token.Register(_ => { }, new byte[4000]);
        if (cured)
            registration.Dispose();
    }

    // A writer that would wait gives up here, since nothing reads.
    [MethodImpl(NoInlining)] static void Enqueue() => jobs.Writer.TryWrite(new byte[4000]);

    // Its timers are disposed, so they are not what keeps these objects.
    [MethodImpl(NoInlining)]
    static void Remember()
    {
        using var timer = new Timer(_ => { }, null, 1_000_000, 0);
        log.Add((timer, new byte[4000]));
        if (cured && log.Count > 10)
            log.RemoveAt(0);
    }

    static void Main(string[] arguments)
    {
        cured = arguments.Length > 0;
        jobs = cured ? Channel.CreateBounded<byte[]>(10) : Channel.CreateUnbounded<byte[]>();
        for (int round = 0; round < 2500; round++)
        {
            Subscribe();
            StartHeartbeat();
            Register();
            Enqueue();
            Remember();
        }
        mixedtrace_snapshot("done");
    }
}
