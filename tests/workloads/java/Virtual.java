/**
 * Spins in a virtual thread that often yields, so that its outer frames are on the heap. Compiled for JDK 8, it needs
 * JDK 21 to run.
 */
public class Virtual {
    static volatile long sink;

    static void spin() {
        for (int i = 0; i < 5_000; i++) sink++;
    }

    static void task() {
        for (int i = 0; i < 50; i++) {
            Thread.yield();
            spin();
        }
    }

    static void layer(int depth, long argument, double another) {
        if (depth == 1) task();
        else layer(depth - 1, argument, another);
    }

    static void request() {
        for (int round = 1; ; round++) {
            layer(12, round, 0.5);
            // A chunk that the collector has seen takes no more frames, so the chunks become a chain.
            if (round % 100 == 0) System.gc();
            Thread.yield();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Runnable request = Virtual::request;
        Thread thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, request);
        System.out.println("ready");
        thread.join();
    }
}
