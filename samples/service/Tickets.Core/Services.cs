// Three of these services leak, each inside a library that it awaits.
using System.Collections.Concurrent;
using Vendor;

namespace Tickets;

// One is made for each request, and the static event keeps it and its rows for good.
public class SeatMap(Database database)
{
    public static event Action<int> SeatSold;

    Row[] seats;

    public async Task<int> CountFreeAsync()
    {
        seats = await Retry.RunAsync(() => database.QueryAsync(10));
        SeatSold += Remove;
        return seats.Length;
    }

    public static void Sell(int seat) => SeatSold?.Invoke(seat);

    void Remove(int seat) => seats = seats.Where(row => row.Id != seat).ToArray();
}

// The cache's key includes the request, so no entry is ever found again or replaced.
public class Posters(BlobStore blobs)
{
    readonly ConcurrentDictionary<string, byte[]> cache = new();

    public async Task<byte[]> FetchAsync(string show, string request)
    {
        if (cache.TryGetValue(show + request, out byte[] poster)) return poster;
        return cache[show + request] = await blobs.DownloadAsync(12_000);
    }
}

public record Seat(string Name, decimal Price);

public record Ticket(long Number, Seat[] Seats, decimal Total, long Signature);

// The signer is never disposed.
public class BoxOffice
{
    long issued;

    public long Issued => Interlocked.Read(ref issued);

    public async Task<Ticket> IssueAsync()
    {
        Signer signer = await Signer.OpenAsync();
        long number = Interlocked.Increment(ref issued);
        Seat[] seats = Enumerable.Range(1, 10).Select(n => new Seat($"row {number % 40}, seat {n}", 2.5m * n)).ToArray();
        return new Ticket(number, seats, seats.Sum(seat => seat.Price), signer.Sign(number));
    }
}

// It reads more rows than any other, and keeps none.
public class Programme(Database database)
{
    public async Task<int> MeasureAsync()
    {
        Row[] shows = await database.QueryAsync(60);
        return shows.Sum(show => show.Text.Length);
    }
}
