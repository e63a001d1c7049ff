// An ASP.NET Core service with a leak on each heap, among allocations that are not leaks.
// It listens on a free loopback port, and prints its address. With --labels it labels each request.
using System;
using System.Collections.Concurrent;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Service;

public record Line(string Product, int Quantity, decimal Price);

public record Order(long Id, Line[] Lines, decimal Total, uint Signature);

// The managed leak: every request is remembered for good.
public class AuditLog
{
    record Entry(long Order, byte[] Details);

    readonly ConcurrentQueue<Entry> entries = new();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public void Remember(long order) => entries.Enqueue(new Entry(order, new byte[200]));
}

public static class Signer
{
    [DllImport("signer")] static extern IntPtr signer_open();
    [DllImport("signer")] static extern uint signer_sign(IntPtr signer, long value);
    [DllImport("signer")] static extern void signer_close(IntPtr signer);

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static uint Sign(long value)
    {
        IntPtr signer = signer_open();
        uint signature = signer_sign(signer, value);
        signer_close(signer);
        return signature;
    }

    // The native leak: this signer is never closed.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static bool Verify(long value, uint signature) => signer_sign(signer_open(), value) == signature;
}

public static class Program
{
    static long orders;

    static Task PlaceOrder(HttpContext context)
    {
        long id = Interlocked.Increment(ref orders);
        Line[] lines = Enumerable.Range(1, 10).Select(n => new Line($"product-{id % 97}-{n}", n, 2.5m * n)).ToArray();
        var order = new Order(id, lines, lines.Sum(line => line.Price * line.Quantity), Signer.Sign(id));
        if (!Signer.Verify(id, order.Signature)) context.Response.StatusCode = 500;
        context.RequestServices.GetRequiredService<AuditLog>().Remember(id);
        return context.Response.WriteAsJsonAsync(order);
    }

    static async Task LabelRequest(HttpContext context, RequestDelegate next)
    {
        Mixedtrace.SetLabel(context.Request.Path == "/order" ? "order" : "other");
        await next(context);
    }

    public static void Main(string[] args)
    {
        var builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.Services.AddSingleton<AuditLog>();
        using var app = builder.Build();
        app.Urls.Add("http://127.0.0.1:0");
        if (args.Contains("--labels")) app.Use(LabelRequest);
        app.MapGet("/order", PlaceOrder);
        app.MapGet("/count", context => context.Response.WriteAsync(Interlocked.Read(ref orders).ToString()));
        app.Start();
        Console.WriteLine(app.Urls.First());
        app.WaitForShutdown();
    }
}
