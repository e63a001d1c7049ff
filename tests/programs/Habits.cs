// The usual ways to leak in .NET, side by side. With the argument `cured`, each has the change that its finding
// advises.
using System;
using System.Collections.Generic;
using System.IO;
using System.Net;
using System.Net.Http;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;
using System.Threading.Channels;
using System.Threading.Tasks;
using Microsoft.Extensions.Caching.Memory;
using Microsoft.Extensions.DependencyInjection;
using static System.Runtime.CompilerServices.MethodImplOptions;
using static System.Threading.Tasks.TaskContinuationOptions;

sealed class Screen
{
    readonly byte[] pixels = new byte[4000];
    public void Redraw() => pixels[0]++;
}

sealed class Repository : IDisposable
{
    readonly byte[] rows = new byte[4000];
    public void Dispose() => rows[0]++;
}

static class Habits
{
    static event Action Changed;
    static readonly CancellationTokenSource shutdown = new();
    static readonly List<object> log = new();
    static readonly List<HttpClient> clients = new();
    static readonly List<HttpResponseMessage> responses = new();
    static readonly IServiceProvider services = new ServiceCollection().AddTransient<Repository>().BuildServiceProvider();
    static MemoryCache cache;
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

    [MethodImpl(NoInlining)]
    static void SetDeadline()
    {
        using var done = new CancellationTokenSource();
        _ = Task.Delay(1_000_000, cured ? done.Token : default).ContinueWith((_, _) => { }, new byte[4000], ExecuteSynchronously);
        done.Cancel();
    }

    [MethodImpl(NoInlining)]
    static void Resolve()
    {
        using var scope = services.CreateScope();
        (cured ? scope.ServiceProvider : services).GetRequiredService<Repository>();
    }

    [MethodImpl(NoInlining)]
    static void Cache(int key) => cache.Set(key, new byte[4000], new MemoryCacheEntryOptions { Size = 1 });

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

    static async Task Serve(TcpListener listener)
    {
        while (true)
            _ = Answer(await listener.AcceptTcpClientAsync());
    }

    static async Task Answer(TcpClient connection)
    {
        var stream = connection.GetStream();
        var answer = Encoding.ASCII.GetBytes($"HTTP/1.1 204 No Content\r\nNote: {new string('a', 6000)}\r\n\r\n");
        var reader = new StreamReader(stream);
        while (await reader.ReadLineAsync() is { } line)
        {
            if (line == "")
                stream.Write(answer);
        }
    }

    [MethodImpl(NoInlining)]
    static void Fetch(string address)
    {
        if (!cured || clients.Count == 0)
            clients.Add(new HttpClient(new SocketsHttpHandler { UseProxy = false }));
        clients[^1].Send(new HttpRequestMessage(HttpMethod.Get, address)).Dispose();
    }

    // It shares its client, so the connections are not what takes the memory.
    [MethodImpl(NoInlining)]
    static void Archive(string address)
    {
        var response = clients[0].Send(new HttpRequestMessage(HttpMethod.Get, address));
        if (!cured)
            responses.Add(response);
    }

    static void Main(string[] arguments)
    {
        cured = arguments is ["cured"];
        jobs = cured ? Channel.CreateBounded<byte[]>(10) : Channel.CreateUnbounded<byte[]>();
        cache = new(new MemoryCacheOptions { SizeLimit = cured ? 10 : null });
        for (int round = 0; round < 2500; round++)
        {
            Subscribe();
            StartHeartbeat();
            Register();
            Enqueue();
            Remember();
            SetDeadline();
            Resolve();
            Cache(round);
        }
        var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        _ = Serve(listener);
        for (int request = 0; request < 400; request++)
        {
            Fetch($"http://{listener.LocalEndpoint}/");
            Archive($"http://{listener.LocalEndpoint}/");
        }
        if (arguments is not ["wait"])
        {
            mixedtrace_snapshot("done");
            return;
        }
        Console.WriteLine("done");
        Console.ReadLine();
    }
}
