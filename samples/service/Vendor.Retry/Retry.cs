// Stands in for a resilience package: it comes between a caller and the caller's own work.
namespace Vendor;

public static class Retry
{
    public static async Task<T> RunAsync<T>(Func<Task<T>> attempt)
    {
        for (int failures = 0; ; failures++)
        {
            try
            {
                return await attempt().ConfigureAwait(false);
            }
            catch (IOException) when (failures < 2)
            {
                await Task.Delay(10 << failures).ConfigureAwait(false);
            }
        }
    }
}
