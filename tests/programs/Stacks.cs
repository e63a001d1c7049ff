// Control flow that a shadow stack must survive. Each case allocates one type of its own.
using System;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading.Tasks;

class AfterThrows { } class InCatch { } class InFinally { } class InFilter { } class AfterRethrow { }
class AfterFault { } class AfterReflection { } class AfterStaticConstructor { } class AfterTailCalls { }
class InHotLoop { } class AfterAwait { } class Deep { } class Bottomless { } class Inlined { }

static class Broken
{
    public static int Value;
    static Broken() { Stacks.Throw(2); }
}

public static class Stacks
{
    const MethodImplOptions Visible = MethodImplOptions.NoInlining;
    static volatile object sink;
    static volatile int calls;

    [MethodImpl(Visible)]
    public static void Throw(int depth)
    {
        if (depth == 0) throw new InvalidOperationException();
        Throw(depth - 1);
        calls++;
    }

    [MethodImpl(Visible)]
    static void ManyThrows()
    {
        for (int i = 0; i < 31; i++) try { Throw(5); } catch (InvalidOperationException) { }
        sink = new AfterThrows();
        calls++;
    }

    [MethodImpl(Visible)]
    static void Finally() { try { Throw(3); } finally { sink = new InFinally(); Marshal.AllocHGlobal(2_000_000); } }

    [MethodImpl(Visible)] static bool Filter() { sink = new InFilter(); return true; }

    [MethodImpl(Visible)]
    static void Handlers()
    {
        try { Finally(); }
        catch (Exception) when (Filter()) { sink = new InCatch(); Marshal.AllocHGlobal(3_000_000); }
    }

    [MethodImpl(Visible)] static void Rethrow() { try { Throw(2); } catch (Exception) { throw; } }
    [MethodImpl(Visible)] static void Rethrows() { try { Rethrow(); } catch (Exception) { } sink = new AfterRethrow(); }

    [MethodImpl(Visible)] static int Length(string text) => text.Length;
    [MethodImpl(Visible)] static void Fault() { try { Length(null); } catch (NullReferenceException) { } sink = new AfterFault(); }

    [MethodImpl(Visible)]
    static void Reflection()
    {
        try { typeof(Stacks).GetMethod(nameof(Throw)).Invoke(null, new object[] { 2 }); }
        catch (TargetInvocationException) { }
        sink = new AfterReflection();
    }

    [MethodImpl(Visible)] static int Touch() => Broken.Value;

    [MethodImpl(Visible)]
    static void StaticConstructor()
    {
        try { Touch(); } catch (TypeInitializationException) { }
        sink = new AfterStaticConstructor();
    }

    [MethodImpl(Visible | MethodImplOptions.AggressiveOptimization)] static bool Even(int n) => n == 0 || Odd(n - 1);
    [MethodImpl(Visible | MethodImplOptions.AggressiveOptimization)] static bool Odd(int n) => n != 0 && Even(n - 1);
    [MethodImpl(Visible)] static void TailCalls() { Even(1001); sink = new AfterTailCalls(); }

    // Long enough for on-stack replacement.
    [MethodImpl(Visible)] static void HotLoop() { for (int i = 0; i < 200_000; i++) sink = new InHotLoop(); }

    static async Task Awaits() { await Task.Delay(1); sink = new AfterAwait(); }

    [MethodImpl(Visible)] static void Descend(int depth) { if (depth == 0) sink = new Deep(); else Descend(depth - 1); calls++; }
    [MethodImpl(Visible)] static void FirstCaller() { Descend(99); calls++; }
    [MethodImpl(Visible)] static void SecondCaller() { Descend(99); calls++; }
    [MethodImpl(Visible)] static void LongWay() { Descend(4000); calls++; }
    [MethodImpl(Visible)] static void Bottom() { sink = new Bottomless(); }
    [MethodImpl(Visible)] static void Plunge(int depth) { if (depth == 0) Bottom(); else Plunge(depth - 1); calls++; }

    [MethodImpl(MethodImplOptions.AggressiveInlining)] static void Small() => sink = new Inlined();
    [MethodImpl(Visible | MethodImplOptions.AggressiveOptimization)] static void Inliner() { Small(); calls++; }

    static void Main()
    {
        ManyThrows();
        Handlers();
        Rethrows();
        Fault();
        Reflection();
        StaticConstructor();
        TailCalls();
        HotLoop();
        Awaits().Wait();
        FirstCaller();
        SecondCaller();
        LongWay();
        Inliner();
        if (Environment.GetEnvironmentVariable("MIXEDTRACE_VERIFY_STACKS") == null) Plunge(20_000);
    }
}
