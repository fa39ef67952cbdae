import java.util.function.LongUnaryOperator;

/** Java calls C, which calls Java, which calls a lambda, a stub and the kernel. */
public class Crossing {
    static final byte[] from = new byte[1 << 16];
    static final byte[] to = new byte[1 << 16];
    static volatile long sink;

    static native void enterNative();

    static void calledBack() {
        LongUnaryOperator square = x -> {
            for (int i = 0; i < 5000; i++) x = x * x + i;
            return x;
        };
        sink = square.applyAsLong(sink);
        for (int i = 0; i < 4; i++) System.arraycopy(from, i, to, 0, to.length - 8);
        for (int i = 0; i < 10; i++) Thread.yield();
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        System.out.println("ready");
        while (true) enterNative();
    }
}
