// What System.Reflection.Metadata reads in assemblies and PDBs, in the lines that
// tests/unit/symbols/describe.c prints.
//
// usage: PdbOracle FILE...  |  PdbOracle --forge FILE  |  PdbOracle --spin
using System.IO.Compression;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Security.Cryptography;
using System.Text.Json;

if (args[0] == "--spin")
    Forger.Spin();
if (args[0] == "--forge")
{
    File.WriteAllBytes(args[1], Forger.LargePdb());
    return;
}
using var output = new StreamWriter(Console.OpenStandardOutput());
foreach (var path in args)
{
    using var file = File.OpenRead(path);
    var lines = path.EndsWith(".pdb")
        ? DescribePdb(MetadataReaderProvider.FromPortablePdbStream(file).GetMetadataReader())
        : DescribeAssembly(new PEReader(file));
    foreach (var line in lines)
        output.WriteLine(line);
}

static IEnumerable<string> DescribeAssembly(PEReader pe)
{
    var reader = pe.GetMetadataReader();
    var isNative = pe.PEHeaders.CorHeader.ManagedNativeHeaderDirectory.Size > 0;
    yield return $"assembly {reader.GetGuid(reader.GetModuleDefinition().Mvid):N} {(isNative ? "r2r" : "il")}";
    foreach (var entry in pe.ReadDebugDirectory().Where(entry => entry.IsPortableCodeView))
    {
        var data = pe.ReadCodeViewDebugDirectoryData(entry);
        yield return $"needs {data.Guid:N} {entry.Stamp:x8} {data.Path.Split('/', '\\')[^1]}";
    }
    foreach (var handle in reader.MethodDefinitions)
    {
        var method = reader.GetMethodDefinition(handle);
        var address = method.RelativeVirtualAddress;
        var hasIl = address != 0 && (method.ImplAttributes & MethodImplAttributes.CodeTypeMask) == 0;
        var size = hasIl ? pe.GetMethodBody(address).Size : 0;
        var sum = hasIl ? pe.GetSectionData(address).GetContent(0, size).Sum(value => value) : 0;
        yield return $"method {MetadataTokens.GetToken(handle):x8} {size} {sum}";
    }
    foreach (var entry in pe.ReadDebugDirectory())
        if (entry.Type == DebugDirectoryEntryType.EmbeddedPortablePdb)
        {
            using var embedded = pe.ReadEmbeddedPortablePdbDebugDirectoryData(entry);
            foreach (var line in DescribePdb(embedded.GetMetadataReader()))
                yield return line;
        }
}

static IEnumerable<string> DescribePdb(MetadataReader reader)
{
    var id = new BlobContentId(reader.DebugMetadataHeader.Id);
    yield return $"pdb {id.Guid:N} {id.Stamp:x8}";
    var link = Custom(reader, EntityHandle.ModuleDefinition, "cc110556-a091-4d38-9fec-25ab9a351a6a");
    foreach (var handle in reader.Documents)
    {
        var document = reader.GetDocument(handle);
        var path = reader.GetString(document.Name);
        var hash = reader.GetBlobBytes(document.Hash);
        var checksum = hash.Length == 0 ? "-" : $"sha{(hash.Length == 20 ? 1 : 256)}:{Hex(hash)}";
        var source = Custom(reader, handle, "0e8a571b-6926-466e-b4ad-8ab04611f5fe");
        var text = source == null ? "-" : Hex(SHA256.HashData(Unpack(source)));
        yield return $"document {path} {checksum} {text} {Url(link, path) ?? "-"}";
    }
    foreach (var handle in reader.MethodDebugInformation)
    {
        var method = reader.GetMethodDebugInformation(handle);
        var token = MetadataTokens.GetToken(handle.ToDefinitionHandle());
        foreach (var point in method.GetSequencePoints())
        {
            var span = point.IsHidden
                ? "0:0-0:0"
                : $"{point.StartLine}:{point.StartColumn}-{point.EndLine}:{point.EndColumn}";
            yield return $"point {token:x8} {point.Offset} {MetadataTokens.GetRowNumber(point.Document)} {span}";
        }
    }
}

static string Hex(byte[] bytes) => Convert.ToHexString(bytes).ToLowerInvariant();

static byte[] Custom(MetadataReader reader, EntityHandle parent, string kind) =>
    reader.GetCustomDebugInformation(parent)
        .Select(reader.GetCustomDebugInformation)
        .Where(custom => reader.GetGuid(custom.Kind) == new Guid(kind))
        .Select(custom => reader.GetBlobBytes(custom.Value))
        .FirstOrDefault();

static byte[] Unpack(byte[] source)
{
    if (BitConverter.ToInt32(source) == 0)
        return source[4..];
    var text = new MemoryStream();
    new DeflateStream(new MemoryStream(source[4..]), CompressionMode.Decompress).CopyTo(text);
    return text.ToArray();
}

static string Url(byte[] link, string path) =>
    link == null ? null : JsonDocument.Parse(link).RootElement.GetProperty("documents").EnumerateObject()
        .Where(rule => path.StartsWith(rule.Name.TrimEnd('*')))
        .OrderByDescending(rule => rule.Name.Length)
        .Select(rule => rule.Value.GetString().Replace("*", Escape(path[(rule.Name.Length - 1)..])))
        .FirstOrDefault();

static string Escape(string path) => string.Join('/', path.Split('/', '\\').Select(Uri.EscapeDataString));
