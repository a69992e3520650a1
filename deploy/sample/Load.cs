namespace Orders;

public static class Load
{
    const int WarmAfter = 500;

    // One request at a time, which keeps about one core busy.
    public static async Task RunAsync(Uri service)
    {
        using var client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = service };
        try
        {
            for (int request = 0; ; request = (request + 1) % 1_000_000)
            {
                await client.GetStringAsync(request % 2 == 0 ? $"/orders/{request}" : "/search/coper%20ketle");
                if (request == WarmAfter)
                    Console.WriteLine("warm");
            }
        }
        catch (HttpRequestException)
        {
            // The service has stopped.
        }
    }
}
