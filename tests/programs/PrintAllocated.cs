// A start-up hook that prints the runtime's own count of allocated bytes as the program ends.
using System;

static class StartupHook
{
    public static void Initialize() =>
        AppDomain.CurrentDomain.ProcessExit += (_, _) => Console.WriteLine($"allocated={GC.GetTotalAllocatedBytes(true)}");

    static void Main() { }
}
