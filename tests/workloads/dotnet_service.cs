// An ASP.NET service that answers in JSON, on the socket that its argument names.
using System.Linq;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Logging;

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
var app = builder.Build();
app.MapGet("/cart", async () =>
{
    await Task.Yield();
    return Enumerable.Range(0, 3000).Select(i => new Item($"item {i}", i / 7.0)).ToList();
});
app.Run($"http://unix:{args[0]}");

record Item(string Name, double Price);
