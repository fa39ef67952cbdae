import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Two threads that take turns with a lock, many frames of the JDK and the JVM below their own. */
public class Ledger {
    static final ReentrantLock lock = new ReentrantLock(true);

    static void post() {
        lock.lock();
        LockSupport.parkNanos(20_000_000);
        lock.unlock();
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 2; i++) new Thread(() -> { while (true) post(); }, "clerk").start();
        System.out.println("ready");
    }
}
