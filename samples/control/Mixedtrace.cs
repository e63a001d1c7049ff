// The recorder's functions, for C#. Copy this file into a project; without the recorder the calls do nothing.
using System;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;

public static class Mixedtrace
{
    const string Library = "libmixedtrace.so";

    static readonly bool loaded = NativeLibrary.TryLoad(Library, out _) || LoadByPath();

    // The recorder labels threads. This moves the label along with the work, across every await.
    static readonly AsyncLocal<string> label = new(change => mixedtrace_set_label(change.CurrentValue));

    /// <summary>Runs a full GC, then marks a moment for --at and --since. False if nothing is being recorded.</summary>
    public static bool Snapshot(string name) => loaded && mixedtrace_snapshot(name) == 0;

    public static bool Pause() => loaded && mixedtrace_pause() == 0;
    public static bool Resume() => loaded && mixedtrace_resume() == 0;
    public static bool Reset() => loaded && mixedtrace_reset() == 0;
    public static bool SetNativeFrames(bool on) => loaded && mixedtrace_set_native_frames(on ? 1 : 0) == 0;
    public static bool SetSampleInterval(ulong bytes) => loaded && mixedtrace_set_sample_interval(bytes) == 0;

    /// <summary>Labels what the current flow of work allocates. Null removes the label.</summary>
    public static void SetLabel(string text)
    {
        if (loaded) label.Value = text;
    }

    // glibc finds a preloaded library by its plain name, but musl (Alpine) needs its path.
    static bool LoadByPath()
    {
        string[] preloaded = (Environment.GetEnvironmentVariable("LD_PRELOAD") ?? "").Split(':', ' ');
        string path = Array.Find(preloaded, entry => entry.EndsWith("/" + Library, StringComparison.Ordinal));
        if (path == null || !NativeLibrary.TryLoad(path, out IntPtr handle)) return false;
        AssemblyLoadContext.GetLoadContext(typeof(Mixedtrace).Assembly).ResolvingUnmanagedDll +=
            (_, name) => name == Library ? handle : IntPtr.Zero;
        return true;
    }

    [DllImport(Library)] static extern int mixedtrace_snapshot(string name);
    [DllImport(Library)] static extern int mixedtrace_pause();
    [DllImport(Library)] static extern int mixedtrace_resume();
    [DllImport(Library)] static extern int mixedtrace_reset();
    [DllImport(Library)] static extern int mixedtrace_set_native_frames(int enabled);
    [DllImport(Library)] static extern int mixedtrace_set_sample_interval(ulong bytes);
    [DllImport(Library)] static extern int mixedtrace_set_label(string label);
}
