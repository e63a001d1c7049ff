// Makes code, allocates from it and unloads it, round after round, so that its addresses and IDs get reused.
using System;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

public class Plugin
{
    public static object sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Use() => sink = new System.Collections.Generic.List<Plugin> { new Plugin() };
}

static class Unloading
{
    // Each round's type and method have names of their own, and allocate `round + 1` objects.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static WeakReference Emitted(int round)
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Emitted" + round), AssemblyBuilderAccess.RunAndCollect);
        var builder = assembly.DefineDynamicModule("Main").DefineType("Made" + round, TypeAttributes.Public);
        var constructor = builder.DefineDefaultConstructor(MethodAttributes.Public);
        var code = builder.DefineMethod("Make", MethodAttributes.Public | MethodAttributes.Static, typeof(object), null).GetILGenerator();
        code.Emit(OpCodes.Newobj, constructor);
        code.Emit(OpCodes.Ret);
        Type type = builder.CreateType();
        var make = type.GetMethod("Make").CreateDelegate<Func<object>>();
        for (int count = 0; count <= round; count++) GC.KeepAlive(make());
        return new WeakReference(type, true);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static WeakReference Dynamic(int round)
    {
        var method = new DynamicMethod("Dynamic" + round, typeof(object), null, typeof(Unloading).Module);
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Newobj, typeof(Plugin).GetConstructor(Type.EmptyTypes));
        code.Emit(OpCodes.Ret);
        var make = method.CreateDelegate<Func<object>>();
        for (int count = 0; count <= round; count++) GC.KeepAlive(make());
        return new WeakReference(method, true);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static WeakReference Loaded(int round)
    {
        var context = new AssemblyLoadContext("Round" + round, isCollectible: true);
        string path = typeof(Plugin).Assembly.Location;
        var assembly = round % 2 == 0 ? context.LoadFromAssemblyPath(path) : context.LoadFromStream(new MemoryStream(File.ReadAllBytes(path)));
        assembly.GetType("Plugin").GetMethod("Use").CreateDelegate<Action>()();
        context.Unload();
        return new WeakReference(context, true);
    }

    static void Main()
    {
        foreach (var make in new Func<int, WeakReference>[] { Emitted, Dynamic, Loaded })
        {
            for (int round = 0; round < 12; round++)
            {
                WeakReference code = make(round);
                for (int pass = 0; pass < 4 || code.IsAlive; pass++)
                {
                    GC.Collect();
                    GC.WaitForPendingFinalizers();
                }
            }
        }
    }
}
