import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Threads with long names that block for good, each in its own way, in code that has been compiled. */
public class Blocked {
    static final Object held = new Object();
    static final Object bell = new Object();
    static volatile long sink;

    interface Wait {
        void block() throws Exception;
    }

    static void inner(Wait wait, boolean really) throws Exception {
        if (really) wait.block();
        sink++;
    }

    static void outer(Wait wait, boolean really) throws Exception {
        inner(wait, really);
    }

    static void start(String name, Wait wait) {
        new Thread(() -> {
            try {
                for (int i = 0; i < 50_000; i++) outer(() -> sink++, i % 2 == 0);
                outer(wait, true);
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        }, name).start();
    }

    public static void main(String[] arguments) throws Exception {
        synchronized (held) {
            start("blocked-entering-a-monitor", () -> { synchronized (held) { sink++; } });
            start("blocked-waiting-on-a-monitor", () -> { synchronized (bell) { bell.wait(); } });
            start("blocked-sleeping-for-a-day", () -> Thread.sleep(86_400_000));
            start("blocked-on-a-countdown-latch", () -> new CountDownLatch(1).await());
            start("blocked-reading-standard-input", () -> System.in.read());
            System.out.println("ready");
            while (true) LockSupport.park();
        }
    }
}
