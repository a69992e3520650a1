// usage: TraceOrder FILE
// Reads a nettrace with TraceEvent. Prints, as JSON, how many events it holds to be lost or gives
// out of order, and the fields of the last of each of the agent's events.
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;

using var source = new EventPipeEventSource(args[0]);
double latest = 0;
int backwards = 0;
var agent = new Dictionary<string, Dictionary<string, object>>();
source.Dynamic.All += e =>
{
    // TraceEvent takes a trailing Start for an opcode, and spells it "/Start".
    if (e.ProviderName == "FleetProf-Agent")
        agent[e.EventName.Replace("/", "")] =
            e.PayloadNames.ToDictionary(name => name, e.PayloadByName);
};
source.AllEvents += e =>
{
    backwards += e.TimeStampRelativeMSec < latest ? 1 : 0;
    latest = e.TimeStampRelativeMSec;
};
source.Process();
Console.WriteLine(JsonSerializer.Serialize(new { lost = source.EventsLost, backwards, agent }));
