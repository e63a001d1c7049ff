// Allocates below every kind of frame that is hard to unwind. Each case has a type of its own.
using System;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class BelowFrameless {}
class BelowStackalloc {}
class BelowDynamic {}
class BelowPrecompiled {}
class InCatch {}
class InNestedCatch {}
class InFinally {}
class InFilter {}
class AfterFault {}
class InFaultFilter {}
class InReplaced {}
class InReplacedCatch {}
class InCallback {}
class WhileSuspending {}
class BelowReused {}
class Deep {}

static unsafe class Unwinding
{
    const MethodImplOptions Whole = MethodImplOptions.NoInlining;
    const MethodImplOptions Optimised = Whole | MethodImplOptions.AggressiveOptimization;
    const int Rounds = 50;

    static object kept;
    static int calls;
    static volatile bool stop;

    [DllImport("unwinding")] static extern void call_through(delegate* unmanaged<void> callback);
    [DllImport("unwinding")] static extern void call_on_new_thread(delegate* unmanaged<void> callback);
    [DllImport("unwinding")] static extern void allocate_block(int size);
    [DllImport("unwinding")] static extern void allocate_in_catch();

    [MethodImpl(Optimised)] static void Make() => kept = new BelowFrameless();
    [MethodImpl(Optimised)] static void Frameless() { Make(); calls++; }

    [MethodImpl(Optimised)]
    static void Stackalloc(int size)
    {
        Span<byte> space = stackalloc byte[size];
        kept = new BelowStackalloc();
        calls += space[size - 1];
    }

    [MethodImpl(Whole)] public static void FromDynamic() => kept = new BelowDynamic();

    public static void Count() => calls++;

    static Action Emit()
    {
        var method = new DynamicMethod("Emitted", null, null, typeof(Unwinding));
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Call, typeof(Unwinding).GetMethod(nameof(FromDynamic)));
        code.Emit(OpCodes.Call, typeof(Unwinding).GetMethod(nameof(Count)));
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Action>();
    }

    [MethodImpl(Whole)] public static void FromReused(int* local) => kept = new BelowReused();

    // Each method is collected before the next is compiled, which then takes its address with another frame size.
    [MethodImpl(Whole)]
    static void Reuse(int number)
    {
        var method = new DynamicMethod($"Reused{number}", null, null, typeof(Unwinding)) { InitLocals = false };
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Ldloca, code.DeclareLocal(number % 2 == 0 ? typeof(int) : typeof((long, long, long, long))));
        code.Emit(OpCodes.Conv_U);
        code.Emit(OpCodes.Call, typeof(Unwinding).GetMethod(nameof(FromReused)));
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Action>()();
        calls++;
    }

    [MethodImpl(Whole)] static void FromPrecompiled(object _) => kept = new BelowPrecompiled();
    [MethodImpl(Whole)] static void Precompiled() { ExecutionContext.Run(ExecutionContext.Capture(), FromPrecompiled, null); calls++; }

    [MethodImpl(Whole)] static void Throw() { if (calls >= 0) throw new InvalidOperationException(); }
    [MethodImpl(Whole)] static void ThrowDeep() { Throw(); calls++; }

    [MethodImpl(Whole)]
    static void Catch()
    {
        try { ThrowDeep(); }
        catch (InvalidOperationException)
        {
            kept = new InCatch();
            try { ThrowDeep(); }
            catch (InvalidOperationException) { kept = new InNestedCatch(); }
        }
    }

    [MethodImpl(Whole)]
    static void Finally()
    {
        try { ThrowDeep(); }
        finally { kept = new InFinally(); }
    }

    [MethodImpl(Whole)]
    static void Filter()
    {
        try { Finally(); }
        catch (Exception) when ((kept = new InFilter()) != null) {}
    }

    // Its first instruction faults.
    [MethodImpl(Optimised)] static int Length(int[] numbers) => numbers.Length;

    [MethodImpl(Whole)]
    static void Fault()
    {
        try { calls += Length(null); }
        catch (NullReferenceException) when ((kept = new InFaultFilter()) != null) { kept = new AfterFault(); }
    }

    // Long enough for the runtime to swap in optimised code in the middle.
    [MethodImpl(Whole)]
    static void Replaced()
    {
        for (int i = 0; i < Rounds * 10_000; i++)
        {
            if (i % 10_000 != 9_999) continue;
            kept = new InReplaced();
            try { ThrowDeep(); }
            catch (InvalidOperationException) { kept = new InReplacedCatch(); }
        }
    }

    [UnmanagedCallersOnly]
    static void Callback()
    {
        kept = new InCallback();
        allocate_block(7001);
    }

    [MethodImpl(Whole)] static void CallNative() { call_through(&Callback); calls++; }

    [UnmanagedCallersOnly]
    static void CatchOnNativeThread()
    {
        try { ThrowDeep(); }
        catch (InvalidOperationException) { allocate_in_catch(); }
    }

    // Without a loop it has nowhere to stop, so a collection swaps its return address.
    [MethodImpl(Optimised)]
    static void Busy(double x)
    {
        calls += (int)(1 / (1 + 2 / (2 + 3 / (3 + 4 / (4 + 5 / (5 + 6 / (6 + 7 / (7 + 8 / (8 + x))))))))) & 1;
        kept = new WhileSuspending();
    }

    [MethodImpl(Whole)]
    static void Suspended()
    {
        var collector = new Thread(() => { while (!stop) { GC.Collect(0); Thread.Sleep(1); } });
        collector.Start();
        for (int i = 0; i < Rounds * 10_000; i++) Busy(i);
        stop = true;
        collector.Join();
    }

    [MethodImpl(Whole)]
    static void Recurse(int depth)
    {
        if (depth == 0) kept = new Deep(); else Recurse(depth - 1);
        calls++;
    }

    static void Main()
    {
        var emitted = Emit();
        for (int i = 0; i < Rounds; i++)
        {
            Frameless();
            Stackalloc(16 + 16 * i);
            emitted();
            Precompiled();
            Catch();
            Filter();
            Fault();
            CallNative();
            Reuse(i);
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        call_on_new_thread(&CatchOnNativeThread);
        Replaced();
        Suspended();
        Recurse(5000);
    }
}
