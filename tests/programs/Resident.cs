// Situations in which memory is hard to find. The argument names one.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq.Expressions;
using System.Net;
using System.Net.Security;
using System.Net.Sockets;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Security.Cryptography;
using System.Security.Cryptography.X509Certificates;
using System.Text.RegularExpressions;
using System.Threading;
using System.Xml.Serialization;
using static System.Runtime.CompilerServices.MethodImplOptions;

public class Invoice
{
    public int Number;
    public string Customer;
}

static class Resident
{
    const long MiB = 1 << 20;
    static readonly List<object> kept = new();
    static object dropped;

    [DllImport("mixedtrace")] static extern int mixedtrace_snapshot(string name);
    [DllImport("libc")] static extern int malloc_trim(nint pad);
    [DllImport("mappings")] static extern IntPtr map_anonymous(long size, long touched);
    [DllImport("mappings")] static extern void map_file(string path, long size);
    [DllImport("mappings")] static extern void malloc_blocks(long count, long size, long touched);
    [DllImport("mappings")] static extern void fill_stacks(int threads, long size);

    static byte[] Filled(int size)
    {
        var bytes = new byte[size];
        Array.Fill(bytes, (byte)1);
        return bytes;
    }

    static void KnownAmounts()
    {
        var page = new byte[4096];
        using (var file = File.Create("data.bin"))
            for (int part = 0; part < 24 * 256; part++)
                file.Write(page);
        malloc_blocks(0, 0, 0);
        mixedtrace_snapshot("before");
        for (int index = 0; index < 4000; index++)
            kept.Add(Filled(10 << 10));
        malloc_blocks(30 * 1024, 1024, 1024);
        malloc_blocks(2, 100 * MiB, 10 * MiB);
        map_anonymous(200 * MiB, 32 * MiB);
        map_file("data.bin", 24 * MiB);
        fill_stacks(4, 4 * MiB);
        mixedtrace_snapshot("after");
        Console.WriteLine(Environment.WorkingSet);
    }

    static unsafe void Fragment()
    {
        var blocks = new IntPtr[200_000];
        for (int index = 0; index < blocks.Length; index++)
            new Span<byte>((void*)(blocks[index] = Marshal.AllocHGlobal(1000)), 1000).Fill(1);
        for (int index = 0; index < blocks.Length; index++)
            if (index % 1000 != 999)
                Marshal.FreeHGlobal(blocks[index]);
        mixedtrace_snapshot("freed");
        malloc_trim(0);
        mixedtrace_snapshot("trimmed");
    }

    [MethodImpl(NoInlining)]
    static SslStream Connect(IPEndPoint server)
    {
        var client = new TcpClient { NoDelay = true };
        client.Connect(server);
        var stream = new SslStream(client.GetStream(), false, delegate { return true; });
        stream.AuthenticateAsClient("localhost");
        stream.ReadByte();
        return stream;
    }

    [MethodImpl(NoInlining)] static void ConnectAndKeep(IPEndPoint server) => kept.Add(Connect(server));
    [MethodImpl(NoInlining)] static void ConnectAndDispose(IPEndPoint server) => Connect(server).Dispose();

    static void Handshakes()
    {
        const int count = 100;
        var certificate = new CertificateRequest("CN=localhost", ECDsa.Create(ECCurve.NamedCurves.nistP256), HashAlgorithmName.SHA256)
            .CreateSelfSigned(DateTimeOffset.Now.AddDays(-1), DateTimeOffset.Now.AddDays(1));
        var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        var server = new Thread(() =>
        {
            var context = SslStreamCertificateContext.Create(certificate, null, offline: true);
            for (int served = 0; served <= count; served++)
            {
                var client = listener.AcceptTcpClient();
                client.NoDelay = true;
                using var stream = new SslStream(client.GetStream());
                stream.AuthenticateAsServer(new SslServerAuthenticationOptions { ServerCertificateContext = context });
                stream.Write(new byte[1]);
            }
        });
        server.Start();
        var address = (IPEndPoint)listener.LocalEndpoint;
        Connect(address).Dispose();
        for (int index = 0; index < count; index++)
            if (index % 10 == 0)
                ConnectAndKeep(address);
            else
                ConnectAndDispose(address);
        server.Join();
    }

    // Only the constructors without overrides cache the assembly that they generate.
    [MethodImpl(NoInlining)] static void WithOverrides() => dropped = new XmlSerializer(typeof(Invoice), new XmlAttributeOverrides());
    [MethodImpl(NoInlining)] static void Cached() => dropped = new XmlSerializer(typeof(Invoice));

    [MethodImpl(NoInlining)]
    static void CacheRegex(int number)
    {
        var regex = new Regex($"order-{number}-[a-z]+(x|y{number})", RegexOptions.Compiled);
        regex.IsMatch($"order-{number}-abx");
        kept.Add(regex);
    }

    [MethodImpl(NoInlining)]
    static void CompileExpression(int number)
    {
        var input = Expression.Parameter(typeof(int));
        var add = Expression.Lambda<Func<int, int>>(Expression.Add(input, Expression.Constant(number)), input).Compile();
        add(1);
        kept.Add(add);
    }

    // About 1.4 kB of code each.
    [MethodImpl(NoInlining)]
    static void EmitMethod(int number)
    {
        var method = new DynamicMethod("Emitted", null, new[] { typeof(int).MakeByRefType() });
        var code = method.GetILGenerator();
        for (int store = 0; store < 140; store++)
        {
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Ldc_I4, 4096 + 16 * store);
            code.Emit(OpCodes.Add);
            code.Emit(OpCodes.Ldc_I4, 1000 + number + store);
            code.Emit(OpCodes.Stind_I4);
        }
        code.Emit(OpCodes.Ret);
        var fill = (Store)method.CreateDelegate(typeof(Store));
        fill(ref places[0]);
        kept.Add(fill);
    }

    static readonly int[] places = new int[2000];

    delegate void Store(ref int place);

    [MethodImpl(NoInlining)]
    static void LoadPlugin(int number)
    {
        using var image = File.OpenRead(typeof(Resident).Assembly.Location);
        kept.Add(new AssemblyLoadContext($"plugin {number}", isCollectible: true).LoadFromStream(image).GetTypes());
    }

    [MethodImpl(NoInlining)] static void KeepLarge() => kept.Add(Filled(100_000));
    [MethodImpl(NoInlining)] static void DropLarger() => dropped = Filled(2_000_000);
    [MethodImpl(NoInlining)] static void KeepSmall() => kept.Add(new byte[5000 - 24]);
    [MethodImpl(NoInlining)] static void Churn() => dropped = new byte[10_000 - 24];

    // Once for the runtime to warm up, and the rest after a snapshot.
    static void Repeat(int count, Action<int> action)
    {
        action(count);
        mixedtrace_snapshot("before");
        for (int number = 0; number < count; number++)
            action(number);
        dropped = null;
        mixedtrace_snapshot("after");
    }

    [DllImport("mappings")] static extern void call_on_new_thread(Action callback);

    [MethodImpl(NoInlining)] static void Fail() => throw new InvalidOperationException();

    static void Callback()
    {
        try
        {
            Fail();
        }
        catch (InvalidOperationException)
        {
            Marshal.StringToHGlobalAnsi(new string('x', 77_776));
        }
    }

    static void Main(string[] arguments)
    {
        switch (arguments[0])
        {
            case "known": KnownAmounts(); break;
            case "fragment": Fragment(); break;
            case "callback": call_on_new_thread(Callback); break;
            case "tls": Handshakes(); break;
            case "serializers": Repeat(300, _ => { WithOverrides(); Cached(); }); break;
            case "regexes": Repeat(500, CacheRegex); break;
            case "expressions": Repeat(2000, CompileExpression); break;
            case "methods": Repeat(5000, EmitMethod); break;
            case "contexts": Repeat(100, LoadPlugin); break;
            case "large": Repeat(100, _ => { KeepLarge(); DropLarger(); }); break;
            case "churn":
                Repeat(1000, _ =>
                {
                    KeepSmall();
                    for (int round = 0; round < 100; round++)
                        Churn();
                    Thread.Sleep(2);
                });
                break;
        }
        if (arguments[^1] == "wait")
            Console.ReadLine();
    }
}
