// Workloads with known stacks. The mode is the first argument.
using System;
using System.Collections.Generic;
using System.IO;
using System.IO.Compression;
using System.Linq.Expressions;
using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;

namespace Store;

class Shop
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public long Sixty(int unit) => Program.Spin(6 * unit) + 1;

    public static class Till
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public static long Thirty(int unit) => Program.Spin(3 * unit) + 1;
    }
}

class Box<T>
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public long Fill<U>(T first, U second) => Program.Spin(100000) + 1;
}

static class Program
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    static readonly byte[] Noise = new byte[30000];
    static readonly object Gate = new();
    static long sum;

    [MethodImpl(Apart)]
    public static long Spin(int count)
    {
        long value = 0;
        for (int i = 0; i < count; i++)
            value = (value * 31 + i) % 1000003;
        return value;
    }

    [MethodImpl(Apart)]
    static long Zehn_größe(int unit) => Spin(unit) + 1;

    [MethodImpl(Apart)]
    static long Split()
    {
        for (var shop = new Shop(); sum >= 0;)
        {
            int unit = Random.Shared.Next(10000, 30000);
            sum = shop.Sixty(unit) + Shop.Till.Thirty(unit) + Zehn_größe(unit);
        }
        return sum;
    }

    [MethodImpl(Apart)]
    static long Descend(int depth) => 1 + (depth > 1 ? Descend(depth - 1) : Split());

    [MethodImpl(Apart)]
    static void Callback() => new List<int> { 100000 }.ForEach([MethodImpl(Apart)] (count) => sum = Spin(count));

    static async Task Awaiting()
    {
        await Task.Yield();
        sum = Spin(100000);
    }

    [MethodImpl(Apart)]
    static void Compressing()
    {
        using var stream = new DeflateStream(Stream.Null, CompressionLevel.Optimal);
        stream.Write(Noise);
    }

    [MethodImpl(Apart)]
    static void Serializing()
    {
        for (int i = 0; i < 100; i++)
            sum = JsonSerializer.Serialize(new Dictionary<string, double> { ["price"] = i / 7.0 }).Length;
    }

    [MethodImpl(Apart)]
    static void Sleeper() => Thread.Sleep(2);

    [MethodImpl(Apart)]
    static void Rival()
    {
        for (;; Thread.Sleep(1))
            lock (Gate)
                Thread.Sleep(5);
    }

    // These three have nothing to do, and run often enough for the JIT to inline what they call.
    [MethodImpl(Apart)]
    static void Consume()
    {
        lock (Gate)
            Monitor.Wait(Gate, 2);
    }

    [MethodImpl(Apart)]
    static void Poll() => Thread.Sleep(2);

    [MethodImpl(Apart)]
    static void Await(WaitHandle handle) => handle.WaitOne(2);

    static void Idle()
    {
        var never = new AutoResetEvent(false);
        foreach (var wait in new Action[] { Consume, Poll, () => Await(never) })
            new Thread(() => { for (;;) wait(); }).Start();
    }

    static void Mixed()
    {
        Expression<Func<long>> expression = () => Spin(100000) + 1;
        var compiled = expression.Compile();
        Random.Shared.NextBytes(Noise);
        for (;;)
        {
            Callback();
            sum = new Box<string>().Fill("", 1) + compiled();
            Awaiting().Wait();
            Compressing();
            Serializing();
            Sleeper();
        }
    }

    static void Main(string[] arguments)
    {
        Console.WriteLine("ready");
        if (arguments[0] == "mixed")
            Mixed();
        else if (arguments[0] == "idle")
            Idle();
        else if (arguments[0] == "locked")
            Parallel.Invoke(Rival, Rival);
        else
            new Thread(() => Descend(200)) { Name = "A thread with a long name" }.Start();
    }
}
