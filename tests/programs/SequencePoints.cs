// Prints every visible sequence point of a portable PDB, as .NET's own reader finds it.
using System;
using System.IO;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;

static class SequencePoints
{
    static void Main(string[] arguments)
    {
        using var output = new StreamWriter(Console.OpenStandardOutput());
        using var provider = MetadataReaderProvider.FromPortablePdbStream(File.OpenRead(arguments[0]));
        MetadataReader reader = provider.GetMetadataReader();
        foreach (var method in reader.MethodDebugInformation)
        foreach (var point in reader.GetMethodDebugInformation(method).GetSequencePoints())
        {
            if (point.IsHidden) continue;
            string path = reader.GetString(reader.GetDocument(point.Document).Name);
            output.WriteLine($"{MetadataTokens.GetRowNumber(method)} {point.Offset} {point.StartLine} {path}");
        }
    }
}
