/** Ends by itself after most of a second of work. */
public class Brief {
    static long sink;

    static void total() {
        for (int i = 0; i < 100_000; i++) sink = sink * sink + i;
    }

    public static void main(String[] arguments) {
        for (int round = 0; round < 5_000; round++) total();
    }
}
