// An application that can be told apart from every other process: it keeps one array, whose size is its
// first argument. It starts a copy of itself for each further argument, one after the other.
using System;
using System.Diagnostics;

static class Selected
{
    static byte[] kept;

    static void Main(string[] args)
    {
        kept = new byte[int.Parse(args[0])];
        for (int i = 1; i < args.Length; i++)
        {
            Process.Start(Environment.ProcessPath, new[] { typeof(Selected).Assembly.Location, args[i] })
                .WaitForExit();
        }
        Console.WriteLine($"kept {kept.Length}");
    }
}
