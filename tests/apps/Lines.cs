namespace TestApp;

// Code whose line counts are known. A comment that is only a number says how often its line runs in one
// call of Run; test_lines.py reads them from here.
static class Lines
{
    public static long Run()
    {
        long sum = Loops(10) + JumpsToItsStart(5) + Iterate() + Awaits(3).Result + Lambdas(6);
        for (int i = 0; i < 20; i++)
            sum += Switch(i) + Handlers(i) + SwitchOnText(i % 4 == 0 ? "four" : i == 1 ? "one" : "");
        sum += Larger(1, 2) + Larger(4L, 3L) + Larger("b", "a").Length;
        var threads = Enumerable.Range(0, 4).Select(_ => new Thread(() => Contended(250_000))).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        return sum;
    }

    static long Loops(int n)
    {
        long sum = 0; // 1
        for (int i = 0; i < n; i++) // 11
        {
            int left = i; // 10
            while (left > 0) // 55
            {
                sum += left; // 45
                left--; // 45
            }
            if (i % 3 == 0) // 10
                sum *= 2; // 4
            if (i > n) // 10
                sum = -1; // 0
        }
        do
            sum += n; // 10
        while (--n > 0); // 10
        return sum; // 1
    }

    static int JumpsToItsStart(int n)
    {
        do
            n--; // 5
        while (n > 0); // 5
        return n; // 1
    }

    static int Switch(int i)
    {
        switch (i % 7) // 20
        {
            case 0:
                return 10; // 3
            case 1:
            case 2:
                i *= 3; // 6
                goto case 3;
            case 3:
                return i + 1; // 9
            case 6:
                return i - 1; // 2
            default:
                return -i; // 6
        }
    }

    static int SwitchOnText(string text)
    {
        return text switch // 20
        {
            "one" => 1, // 1
            "four" => 4, // 5
            _ => 0, // 14
        };
    }

    static int Handlers(int i)
    {
        int result = 0; // 20
        try
        {
            try
            {
                if (i % 4 == 0) // 20
                    throw new InvalidOperationException(); // 5
                result = 100 / (i % 5); // 15
                result++; // 12
            } // 12
            catch (InvalidOperationException) when (i >= 8) // 5
            {
                result = -1; // 3
            } // 3
            finally
            {
                result += 2; // 20
            } // 20
        } // 15
        catch (DivideByZeroException) // 3
        {
            result = -2; // 3
        } // 3
        catch (Exception) // 2
        {
            result = -3; // 2
        } // 2
        return result; // 20
    }

    static int Iterate()
    {
        int sum = 0; // 1
        foreach (int even in Evens(100)) // 6
        {
            sum += even; // 6
            if (even == 10) // 6
                break; // 1
        }
        return sum + Evens(4).Sum(); // 1
    }

    static IEnumerable<int> Evens(int below)
    {
        int steps = 0; // 2
        try
        {
            for (int i = 0; i < below; i++) // 16
            {
                if (i % 2 == 0) // 15
                    yield return i; // 8
                steps++; // 14
            }
        } // 1
        finally
        {
            GC.KeepAlive(steps); // 2
        } // 2
    } // 1

    static async Task<int> Awaits(int times)
    {
        int sum = 0; // 1
        for (int i = 0; i < times; i++) // 4
        {
            await Task.Yield(); // 3
            sum += i; // 3
        }
        return sum; // 1
    } // 1

    static int Lambdas(int n)
    {
        int Twice(int value)
        {
            return 2 * value; // 3
        }

        var odd = Enumerable.Range(0, n).Where(value => value % 2 == 1); // 6
        return odd.Sum(value => // 1
        {
            return Twice(value) + n; // 3
        });
    }

    static T Larger<T>(T a, T b) where T : IComparable<T>
    {
        if (a.CompareTo(b) > 0) // 3
            return a; // 2
        return b; // 1
    }

    static long Contended(int n)
    {
        long sum = 0; // 4
        for (int i = 0; i < n; i++) // 1000004
            sum += i; // 1000000
        return sum; // 4
    }
}
