// Stands in for database and cloud packages. Each method allocates for its caller after an await, when the
// caller is no longer on the thread's stack.
using System.Runtime.InteropServices;

namespace Vendor;

public record Row(int Id, string Text);

public class Database
{
    public async Task<Row[]> QueryAsync(int count)
    {
        await Task.Delay(1).ConfigureAwait(false);
        var rows = new Row[count];
        for (int id = 0; id < count; id++) rows[id] = new Row(id, new string('r', 229));
        return rows;
    }
}

public class BlobStore
{
    public async Task<byte[]> DownloadAsync(int size)
    {
        await Task.Delay(1).ConfigureAwait(false);
        return new byte[size];
    }
}

// Its key is in native memory, which only Dispose frees.
public sealed class Signer : IDisposable
{
    readonly IntPtr key = Marshal.AllocHGlobal(256);

    Signer() => Marshal.WriteInt64(key, 0x5DEECE66D);

    public static async Task<Signer> OpenAsync()
    {
        await Task.Yield();
        return new Signer();
    }

    public long Sign(long value) => Marshal.ReadInt64(key) * value;

    public void Dispose() => Marshal.FreeHGlobal(key);
}
