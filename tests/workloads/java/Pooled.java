/** 32 threads of one pool, which allocate alike until they are ended. */
public class Pooled {
    static volatile Object sink;

    static void serve() {
        for (;;) {
            for (int i = 0; i < 2000; i++) sink = new byte[100];
            java.util.concurrent.locks.LockSupport.parkNanos(20_000_000);
        }
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 32; i++) new Thread(Pooled::serve, "worker-" + i).start();
        System.out.println("ready");
    }
}
