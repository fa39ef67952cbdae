import java.util.concurrent.locks.LockSupport;

/** Busy threads whose names do not fit the kernel's 15 bytes. A line of input renames the first. */
public class Named {
    static volatile Object sink;

    static void work() {
        while (true) {
            for (int i = 0; i < 2000; i++) sink = new byte[256];
            LockSupport.parkNanos(10_000_000);
        }
    }

    public static void main(String[] arguments) throws Exception {
        String[] names = {
            "before-it-was-given-another-name",
            "payment-gateway-worker-1",
            "payment-gateway-worker-2",
            "caf\u00e9-cr\u00e8me-in-latin-one",
            "\u7ebf\u7a0b-\ud83d\ude80-outside-latin-one",
        };
        Thread[] threads = new Thread[names.length];
        for (int i = 0; i < names.length; i++) (threads[i] = new Thread(Named::work, names[i])).start();
        System.out.println("ready");
        System.in.read();
        threads[0].setName("after-it-was-given-another-name");
    }
}
