using System;

static class Hello
{
    static int Main(string[] args)
    {
        Console.WriteLine($"hello from {Environment.Version.Major}");
        return args.Length > 0 ? int.Parse(args[0]) : 0;
    }
}
