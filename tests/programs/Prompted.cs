// Keeps 10 MB for each line of input, and prints as many numbered lines as that line says.
using System;
using System.Collections.Generic;

static class Prompted
{
    static readonly List<byte[]> kept = new();

    static void Keep() => kept.Add(new byte[10_000_000]);

    static int Main()
    {
        Console.WriteLine($"ready; redirected: {Console.IsInputRedirected} {Console.IsOutputRedirected}");
        int printed = 0;
        while (Console.ReadLine() is string line && line != "stop")
        {
            Keep();
            for (int left = int.Parse(line); left > 0; left--)
                Console.WriteLine($"line {++printed}");
            Console.Error.WriteLine($"kept {kept.Count}");
        }
        return 7;
    }
}
