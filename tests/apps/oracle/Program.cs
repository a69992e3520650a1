// usage: Oracle perfview-xml|perfview-json|nettrace FILE
// Prints each name's exclusive weight as TraceEvent's call tree computes it, as JSON; for a
// nettrace, its RuntimeFigures.
//
// The class that opens these files is part of the Windows program PerfView, not of TraceEvent. So
// the file goes through the same .NET parsers, and then into a TraceEvent stack source.
using System.Runtime.Serialization.Json;
using System.Text.Json;
using System.Xml;
using System.Xml.Linq;
using Microsoft.Diagnostics.Tracing.Stacks;

if (args[0] == "nettrace")
{
    Console.WriteLine(JsonSerializer.Serialize(RuntimeFigures.Read(args[1])));
    return;
}
using var file = File.OpenRead(args[1]);
var samples = args[0] == "perfview-xml" ? ReadXml(file) : ReadJson(file);
var tree = new CallTree(ScalingPolicyKind.ScaleToData) { StackSource = new Source(samples) };
var exclusive = tree.ByID.ToDictionary(node => node.Name, node => node.ExclusiveMetric);
Console.WriteLine(JsonSerializer.Serialize(exclusive));

static IEnumerable<Sample> ReadXml(Stream file)
{
    var source = XElement.Load(file).Element("StackSource");
    var frames = source.Descendants("Frame").ToDictionary(Id, frame => frame.Value);
    var stacks = source.Descendants("Stack").ToDictionary(Id);
    return source.Descendants("Sample").Select(sample => new Sample(
        (float?)sample.Attribute("Metric") ?? 1, Frames((int)sample.Attribute("StackID"))));

    static int Id(XElement element) => (int)element.Attribute("ID");

    IEnumerable<string> Frames(int id)
    {
        for (; id >= 0; id = (int)stacks[id].Attribute("CallerID"))
            yield return frames[(int)stacks[id].Attribute("FrameID")];
    }
}

static IEnumerable<Sample> ReadJson(Stream file)
{
    var reader = JsonReaderWriterFactory.CreateJsonReader(file, new XmlDictionaryReaderQuotas());
    var samples = XElement.Load(reader).Element("StackSource").Element("Samples").Elements();
    return samples.Select(sample => new Sample(
        (float?)sample.Element("Metric") ?? 1,
        sample.Element("Stack").Elements().Select(frame => frame.Value)));
}

record Sample(float Metric, IEnumerable<string> LeafFirst);

class Source : InternStackSource
{
    public Source(IEnumerable<Sample> samples)
    {
        foreach (var sample in samples)
        {
            var stack = sample.LeafFirst.Reverse().Aggregate(
                StackSourceCallStackIndex.Invalid,
                (caller, name) => Interner.CallStackIntern(Interner.FrameIntern(name), caller));
            AddSample(new StackSourceSample(this) { Metric = sample.Metric, StackIndex = stack });
        }
        Interner.DoneInterning();
    }
}
