/** Spends 60, 30 and 10 percent of its time in three methods with the same loop. */
public class Split {
    static final int UNIT = 2000;
    static volatile long sink;

    static long sixty(long x, int rounds) {
        for (int i = 0; i < rounds; i++) x = step(x); // line of sixty
        return x;
    }

    static long thirty(long x, int rounds) {
        for (int i = 0; i < rounds; i++) x = step(x);
        return x;
    }

    static long ten(long x, int rounds) {
        for (int i = 0; i < rounds; i++) x = step(x);
        return x;
    }

    static long step(long x) {
        return x * x + (x >>> 7) + 1;
    }

    static long round(long x) {
        x = sixty(x, 6 * UNIT); // line of round
        x = thirty(x, 3 * UNIT);
        return ten(x, UNIT);
    }

    public static void main(String[] arguments) {
        System.out.println("ready");
        for (long x = 1; ; sink = x) x = round(x);
    }
}
