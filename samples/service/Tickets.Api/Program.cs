// An ASP.NET Core service with three leaks: /seats, /poster and /ticket. It listens on a free loopback port,
// and prints its address. With --labels it labels each request.
using Microsoft.AspNetCore.Mvc;
using Tickets;
using Vendor;

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
builder.Services.AddSingleton<Database>().AddSingleton<BlobStore>().AddSingleton<Posters>().AddSingleton<BoxOffice>();
builder.Services.AddScoped<SeatMap>().AddScoped<Programme>().AddControllers();

using var app = builder.Build();
app.Urls.Add("http://127.0.0.1:0");
if (args.Contains("--labels")) app.Use(LabelRequest);
app.MapGet("/seats", async (SeatMap seats) => await seats.CountFreeAsync());
app.MapGet("/ticket", async (BoxOffice office) => await office.IssueAsync());
app.MapGet("/programme", async (Programme programme) => await programme.MeasureAsync());
app.MapGet("/banner", () => new string('*', 5000));
app.MapGet("/issued", (BoxOffice office) => office.Issued);
app.MapControllers();

app.Start();
Console.WriteLine(app.Urls.First());
app.WaitForShutdown();

static async Task LabelRequest(HttpContext context, RequestDelegate next)
{
    Mixedtrace.SetLabel(context.Request.Path == "/ticket" ? "ticket" : "other");
    await next(context);
}

public class PosterController(Posters posters) : ControllerBase
{
    [HttpGet("/poster")]
    public async Task<int> Size() => (await posters.FetchAsync("tempest", HttpContext.TraceIdentifier)).Length;
}
