using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;

// A PDB with what only large or generated programs have: four-byte indexes, numbers of every
// width and sign, methods that span files, and more bytes than one part of an upload.
static class Forger
{
    const int Documents = 2100, Methods = 66000, SourceBytes = 9 << 20;

    public static byte[] LargePdb()
    {
        var random = new Random(1);
        var metadata = new MetadataBuilder();
        var sha1 = metadata.GetOrAddGuid(new Guid("ff1816ec-aa5e-4d10-87f7-6f4963833460"));
        for (var i = 0; i < Documents; i++)
        {
            var path = i % 2 == 0 ? $@"C:\Größe {i}\\a.cs" : $"/src/{i}/b.cs";
            var hash = metadata.GetOrAddBlob(Bytes(random, 20));
            metadata.AddDocument(metadata.GetOrAddDocumentName(path), sha1, hash, default);
        }
        for (var row = 1; row <= Methods; row++)
            metadata.AddMethodDebugInformation(
                default, row % 100 == 0 ? metadata.GetOrAddBlob(Points(random)) : default);
        metadata.AddStateMachineMethod(
            MetadataTokens.MethodDefinitionHandle(Methods), MetadataTokens.MethodDefinitionHandle(7));

        var source = Bytes(random, SourceBytes);
        Array.Clear(source, 0, 4); // not compressed
        metadata.AddCustomDebugInformation(
            MetadataTokens.DocumentHandle(Documents),
            metadata.GetOrAddGuid(new Guid("0e8a571b-6926-466e-b4ad-8ab04611f5fe")),
            metadata.GetOrAddBlob(source));

        var rows = new int[MetadataTokens.TableCount];
        rows[(int)TableIndex.MethodDef] = Methods;
        var id = new BlobContentId(new Guid(Bytes(random, 16)), 0x89abcdef);
        var file = new BlobBuilder();
        new PortablePdbBuilder(metadata, [.. rows], default, _ => id).Serialize(file);
        return file.ToArray();
    }

    // Work to take samples of.
    public static void Spin()
    {
        Console.WriteLine("ready");
        for (var random = new Random(1); ;)
            Points(random);
    }

    static byte[] Bytes(Random random, int count)
    {
        var bytes = new byte[count];
        random.NextBytes(bytes);
        return bytes;
    }

    static int OfAnyWidth(Random random, int bits) => 1 + random.Next(1 << random.Next(bits));

    static BlobBuilder Points(Random random)
    {
        var blob = new BlobBuilder();
        blob.WriteCompressedInteger(0);
        blob.WriteCompressedInteger(1 + random.Next(Documents));
        int lastLine = 0, lastColumn = 0;
        for (var i = 0; i < 12; i++)
        {
            if (i > 0 && random.Next(4) == 0)
            {
                blob.WriteCompressedInteger(0);
                blob.WriteCompressedInteger(1 + random.Next(Documents));
            }
            blob.WriteCompressedInteger(i == 0 ? 0 : OfAnyWidth(random, 20));
            if (random.Next(4) == 0)
            {
                blob.WriteUInt16(0); // hidden
                continue;
            }
            int line = OfAnyWidth(random, 23), column = OfAnyWidth(random, 15), lines = random.Next(3);
            blob.WriteCompressedInteger(lines);
            if (lines == 0)
                blob.WriteCompressedInteger(OfAnyWidth(random, 15));
            else
                blob.WriteCompressedSignedInteger(OfAnyWidth(random, 15) - column);
            Action<int> write = lastLine == 0 ? blob.WriteCompressedInteger : blob.WriteCompressedSignedInteger;
            write(line - lastLine);
            write(column - lastColumn);
            (lastLine, lastColumn) = (line, column);
        }
        return blob;
    }
}
