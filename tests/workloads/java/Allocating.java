import java.lang.management.ManagementFactory;
import java.util.Scanner;

/**
 * Allocates 75% of its bytes as many small objects, and 25% as a few large arrays. For each number on
 * its input it runs for that many rounds, then prints its thread's bytes and CPU nanoseconds so far.
 * With an argument, the two come in a random order.
 */
public class Allocating {
    static Object sink;

    /** 32 bytes, with a header of 12. */
    static class Order {
        long a, b;
    }

    static void manySmall() {
        for (int i = 0; i < 192; i++) sink = new Order(); // line of manySmall
    }

    static void fewLarge() {
        sink = new long[254]; // line of fewLarge
    }

    public static void main(String[] arguments) {
        com.sun.management.ThreadMXBean threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        Scanner input = new Scanner(System.in);
        java.util.Random order = arguments.length > 0 ? new java.util.Random() : null;
        System.out.println("ready");
        while (input.hasNextLong()) {
            for (long rounds = input.nextLong(); rounds != 0; rounds--) {
                if (order == null || order.nextBoolean()) manySmall();
                else fewLarge();
                if (order == null || order.nextBoolean()) fewLarge();
                else manySmall();
            }
            long bytes = threads.getThreadAllocatedBytes(Thread.currentThread().getId());
            System.out.println(bytes + " " + threads.getCurrentThreadCpuTime());
        }
    }
}
