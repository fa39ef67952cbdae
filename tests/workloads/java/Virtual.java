/** Spins in a virtual thread that often yields. Compiled for JDK 8, it needs JDK 21 to run. */
public class Virtual {
    static volatile long sink;

    static void spin() {
        for (int i = 0; i < 100_000; i++) sink++;
    }

    static void task() {
        while (true) {
            spin();
            Thread.yield();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Runnable task = Virtual::task;
        Thread thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        System.out.println("ready");
        thread.join();
    }
}
