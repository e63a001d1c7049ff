// A test and the smallest test framework that runs it, so that `dotnet test` needs nothing from NuGet.
using System;
using System.Collections.Generic;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

[FileExtension(".dll"), DefaultExecutorUri(Address), ExtensionUri(Address)]
public class Selected : ITestDiscoverer, ITestExecutor
{
    const string Address = "executor://selected";
    static byte[] kept;

    static TestCase Test(string source) => new("Selected.Keeps", new Uri(Address), source);

    public void DiscoverTests(
        IEnumerable<string> sources, IDiscoveryContext context, IMessageLogger log, ITestCaseDiscoverySink sink)
    {
        foreach (string source in sources) sink.SendTestCase(Test(source));
    }

    public void RunTests(IEnumerable<string> sources, IRunContext context, IFrameworkHandle handle)
    {
        kept = new byte[70_000];
        foreach (string source in sources)
        {
            handle.RecordResult(new TestResult(Test(source)) { Outcome = TestOutcome.Passed });
        }
    }

    public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle handle) =>
        throw new NotSupportedException();

    public void Cancel() { }
}
