import java.util.concurrent.Executors;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Locks holder|deadlock|collect monitor|reentrant, beside an idle pool. When its standard input ends, it prints the
 * nanoseconds that its threads waited for the lock.
 */
public class Locks {
    static class Ledger {
        final ReentrantLock lock = new ReentrantLock();
    }

    static class Stock extends Ledger {}

    static final Ledger ledger = new Ledger();
    static final Stock stock = new Stock();
    static final AtomicLong waited = new AtomicLong();
    static final CyclicBarrier both = new CyclicBarrier(2);
    static boolean monitors;

    interface Work {
        void run() throws Exception;
    }

    static void rebuild() throws Exception {
        long began = System.nanoTime();
        if (monitors) {
            synchronized (ledger) {
                waited.addAndGet(System.nanoTime() - began);
                Thread.sleep(150);
            }
        } else {
            ledger.lock.lock();
            waited.addAndGet(System.nanoTime() - began);
            Thread.sleep(150);
            ledger.lock.unlock();
        }
    }

    static void lookUp() throws Exception {
        long began = System.nanoTime();
        if (monitors) {
            synchronized (ledger) {
                waited.addAndGet(System.nanoTime() - began);
                Thread.sleep(1);
            }
        } else {
            ledger.lock.lock();
            waited.addAndGet(System.nanoTime() - began);
            Thread.sleep(1);
            ledger.lock.unlock();
        }
    }

    static void transfer(Ledger first, Ledger second) throws Exception {
        if (monitors) {
            synchronized (first) {
                both.await();
                synchronized (second) { // line of monitor
                    waited.incrementAndGet();
                }
            }
        } else {
            first.lock.lock();
            both.await();
            second.lock.lock(); // line of reentrant
        }
    }

    static void repeat(String name, Work work) {
        Thread thread = new Thread(() -> {
            try {
                for (;;) {
                    work.run();
                    Thread.sleep(10);
                }
            } catch (Exception stopped) {
                throw new IllegalStateException(stopped);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] words) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(8);
        for (int i = 0; i < 8; i++)
            pool.submit(() -> {}).get();
        monitors = words[1].equals("monitor");
        if (words[0].equals("holder")) {
            repeat("writer", Locks::rebuild);
            for (int i = 1; i <= 4; i++)
                repeat("reader-" + i, Locks::lookUp);
        } else if (words[0].equals("collect")) {
            repeat("collector", System::gc);
        } else {
            repeat("buyer", () -> transfer(ledger, stock));
            repeat("seller", () -> transfer(stock, ledger));
        }
        System.out.println("ready");
        while (System.in.read() >= 0)
            continue;
        System.out.println(waited.get());
        System.exit(0);
    }
}
