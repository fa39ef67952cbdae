/** Spins under as many frames of `descend` as its argument says. */
public class Deep {
    static volatile long sink;

    static void spin() {
        for (int i = 0; i < 3_000_000; i++) sink++;
    }

    static int descend(int depth) {
        if (depth > 1) return descend(depth - 1) + 1;
        spin();
        return 1;
    }

    public static void main(String[] arguments) {
        System.out.println("ready");
        while (true) sink = descend(Integer.parseInt(arguments[0]));
    }
}
